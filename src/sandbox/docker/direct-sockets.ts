import { hostname, release } from "node:os";
import type { ContainerInspectInfo } from "dockerode";
import type { Logger } from "pino";
import { messageOf } from "../../util/errors.js";
import type { DirectOffer } from "../runtime.js";
import type { EngineInfo } from "./describe-engine.js";
import { type Engine, statusOf } from "./engine.js";
import { findFolderProblem, SocketFolder } from "./socket-folder.js";

export interface DirectSocketOptions {
  engine: Engine;
  /** Offers supervisors a socket that bypasses the engine, where that is on this machine. */
  directSocket?: boolean;
  ociRuntime?: string | undefined;
  /** Channels do not keep the process alive. */
  unref?: boolean | undefined;
  log: Logger;
}

/** Decides which sandboxes get the direct socket. Wherever it does not work, the engine carries the channel. */
export class DirectSockets {
  private isGivenToNew: boolean;

  constructor(
    private readonly options: DirectSocketOptions,
    private readonly readInfo: () => Promise<EngineInfo>,
  ) {
    // gVisor keeps a sandbox from the sockets of its host.
    this.isGivenToNew = Boolean(options.directSocket) && !options.ociRuntime;
  }

  /** Calls `create` with the mount of the socket's folder, or without it if this machine or the engine forbids that. */
  async createWithMount<Created>(id: string, create: (bind?: string) => Promise<Created>): Promise<Created> {
    if (!this.isGivenToNew || !(await this.isEngineLocal())) return create();
    const problem = findFolderProblem();
    if (problem) {
      this.giveUp(`its folder cannot be made: ${problem}`);
      return create();
    }
    return create(new SocketFolder(id).bind).catch(async (refusal) => {
      // A 404 is about the image.
      if ((statusOf(refusal) ?? 404) === 404) throw refusal;
      const created = await create();
      this.giveUp(`the engine refused its folder: ${messageOf(refusal).trim()}`);
      return created;
    });
  }

  /** Call it before a sandbox is started or attached to. Returns the function that then makes the offer, if there is one. */
  async prepare(id: string, { Binds, AutoRemove }: ContainerInspectInfo["HostConfig"], isNew: boolean) {
    const folder = new SocketFolder(id);
    if (!folder.isAmong(Binds) || !(await this.isEngineLocal())) return undefined;
    folder.make();
    if (!this.options.directSocket) return undefined;

    const onAnswer = (isAccepted: boolean) => {
      if (isNew && !isAccepted) this.giveUp("a sandbox could not reach it, as with SELinux or a private /tmp");
      // Nobody may be left to remove the folder of a sandbox that removes itself.
      if (AutoRemove) folder.remove();
    };
    return async (): Promise<DirectOffer | undefined> => {
      try {
        return { listener: await folder.listen(this.options), onAnswer };
      } catch (error) {
        this.options.log.info({ sandbox: id }, `This sandbox does without the direct socket: ${messageOf(error)}`);
        return undefined;
      }
    };
  }

  /** It is not if it runs in a virtual machine, or if this server runs in a container. */
  private async isEngineLocal(): Promise<boolean> {
    const { KernelVersion, Name } = await this.readInfo();
    return this.options.engine.host.startsWith("unix://") && KernelVersion === release() && Name === hostname();
  }

  private giveUp(reason: string): void {
    if (this.isGivenToNew) this.options.log.info(`The direct socket is not used, since ${reason}.`);
    this.isGivenToNew = false;
  }
}
