import { Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { Container } from "dockerode";
import type { Logger } from "pino";
import { errors } from "../../protocol/errors.js";
import type { Stopping } from "../runtime.js";
import { type Capacity, type Runtime, SandboxGone, type SandboxSpec } from "../runtime.js";
import { INSTALLATION_LABEL, SANDBOX_LABEL, sandboxName } from "../supervisor-setup.js";
import { unframe } from "./attachment.js";
import { containerOptions, resources } from "./container-options.js";
import { type Engine, ignoring, statusOf } from "./engine.js";
import { type ImageOptions, Images } from "./images.js";
import { ToolsVolume } from "./tools-volume.js";

export interface DockerRuntimeOptions extends ImageOptions {
  engine: Engine;
  installationId: string;
  ociRuntime?: string | undefined;
  /** Ties each sandbox to its first channel: when that closes, the sandbox removes itself. */
  ephemeral?: boolean;
  /** Each sandbox is removed when it stops, as it does by itself after its idle deadline. */
  selfRemoving?: boolean | undefined;
  /** Channels do not keep the process alive. */
  unref?: boolean | undefined;
  log: Logger;
}

interface EngineInfo {
  ServerVersion: string;
  Architecture: string;
  MemTotal: number;
  NCPU: number;
}

const MAX_LOGGED_STDERR = 4000;

function orGone(error: unknown): never {
  throw statusOf(error) === 404 ? new SandboxGone() : error;
}

export class DockerRuntime implements Runtime {
  readonly kind = "docker";
  readonly canResize: boolean;
  readonly stopping: Stopping | undefined;
  private readonly engine: Engine;
  private readonly images: Images;
  private readonly tools: ToolsVolume;

  constructor(private readonly options: DockerRuntimeOptions) {
    // gVisor sizes its own kernel when it starts.
    this.canResize = options.ociRuntime === undefined;
    const isRemovedOnStop = options.ephemeral || options.selfRemoving;
    this.stopping = isRemovedOnStop ? undefined : { measure: (id) => this.measure(id), stop: (id) => this.stop(id) };
    this.engine = options.engine;
    this.images = new Images(this.engine, options);
    this.tools = new ToolsVolume(this.engine, this.images);
  }

  async describe() {
    const info: EngineInfo = await this.engine.call(this.engine.docker.info());
    const description = `Docker ${info.ServerVersion} (${info.Architecture}) at ${this.engine.host}`;
    return { description, memoryBytes: info.MemTotal, cpus: info.NCPU };
  }

  async prepare(image: string): Promise<string> {
    await this.tools.ensure();
    return (await this.images.get(image)).id;
  }

  async create(id: string, spec: SandboxSpec): Promise<void> {
    const attempt = async () => {
      await this.prepare(spec.image);
      const image = await this.images.get(spec.image);
      const options = containerOptions({ ...this.options, id, spec, image, toolsVolume: this.tools.name });
      return this.engine.call(this.engine.docker.createContainer(options).catch(ignoring(404)));
    };
    if (await attempt()) return;
    this.images.forgetAll();
    if (!(await attempt())) throw errors.imageUnavailable(spec.image, "it was removed while a sandbox was being made.");
  }

  async resize(id: string, size: Capacity): Promise<void> {
    await this.engine.call(this.container(id).update(resources(size)).catch(orGone));
  }

  connect(id: string): Promise<Duplex> {
    return this.engine.call(this.attachAndStart(id).catch(orGone));
  }

  async repair(id: string): Promise<void> {
    await this.engine.call(this.container(id).kill().catch(ignoring(404, 409)));
    await this.tools.fill();
  }

  async remove(id: string): Promise<void> {
    await this.engine.call(this.container(id).remove({ force: true, v: true }).catch(ignoring(404, 409)));
  }

  async list(): Promise<string[]> {
    const filters = { label: [`${INSTALLATION_LABEL}=${this.options.installationId}`] };
    const containers = await this.engine.call(this.engine.docker.listContainers({ all: true, filters }));
    return containers.flatMap(({ Labels }) => Labels[SANDBOX_LABEL] ?? []);
  }

  private async measure(id: string): Promise<number> {
    const details: object = await this.engine.call(
      this.container(id)
        .inspect({ size: true } as object)
        .catch(orGone),
    );
    return "SizeRw" in details ? Math.max(0, Number(details.SizeRw)) : 0;
  }

  private async stop(id: string): Promise<void> {
    await this.engine.call(this.container(id).stop({ t: 0 }).catch(ignoring(304, 404)));
  }

  /** Attaching first means that no output of the start is missed. */
  private async attachAndStart(id: string): Promise<Duplex> {
    const container = this.container(id);
    const attach = () => container.attach({ hijack: true, stream: true, stdin: true, stdout: true, stderr: true });
    const socket = await attach().catch(async (error) => {
      const isPaused = statusOf(error) === 409 && (await container.inspect()).State.Paused;
      if (isPaused) throw errors.containerPaused(sandboxName(id));
      // It may have been unpaused just now.
      if (statusOf(error) === 409) return attach();
      throw error;
    });
    if (this.options.unref && socket instanceof Socket) socket.unref();
    const stdio = unframe(socket as Duplex, this.stderrLogger(id));
    try {
      await container.start().catch(ignoring(304));
      return stdio;
    } catch (error) {
      stdio.destroy();
      // A container that is being removed cannot be started.
      throw statusOf(error) === 409 ? new SandboxGone() : error;
    }
  }

  private stderrLogger(sandbox: string): (text: string) => void {
    let left = MAX_LOGGED_STDERR;
    return (text) => {
      if (left > 0) this.options.log.warn({ sandbox, stderr: text.slice(0, left) }, "a supervisor complained");
      left -= text.length;
    };
  }

  private container(id: string): Container {
    return this.engine.docker.getContainer(sandboxName(id));
  }
}
