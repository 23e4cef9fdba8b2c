import type { Container, HostConfig } from "dockerode";
import { HTTP2_CONNECTION_WINDOW } from "../../channel/messages.js";
import { errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import {
  type Capacity,
  type Connection,
  type Runtime,
  type RuntimeDescription,
  SandboxGone,
  type SandboxSpec,
  type Stopping,
} from "../runtime.js";
import { INSTALLATION_LABEL, SANDBOX_LABEL, sandboxName } from "../supervisor-setup.js";
import { containerOptions, resources } from "./container-options.js";
import { canUpdateContainers, describeEngine, type EngineInfo } from "./describe-engine.js";
import { type DirectSocketOptions, DirectSockets } from "./direct-sockets.js";
import { type Engine, ignoring, statusOf } from "./engine.js";
import { type ImageOptions, Images } from "./images.js";
import { explainRefusedLimit, type Protections, requireProtections } from "./protections.js";
import { SocketFolder } from "./socket-folder.js";
import { attachAndStart, relayToSocket, retryIfChanging } from "./stdio.js";
import { ToolsVolume } from "./tools-volume.js";

export interface DockerRuntimeOptions extends ImageOptions, Protections, DirectSocketOptions {
  installationId: string;
  /** Ties each sandbox to its first channel: when that closes, the sandbox removes itself. */
  ephemeral?: boolean;
  /** Each sandbox is removed when it stops, as it does by itself after its idle deadline. */
  selfRemoving?: boolean | undefined;
}

const MAX_LOGGED_STDERR = 4000;
/**
 * Podman passes on no input while output waits, and Node's HTTP/2 reads no output while input waits. With room for all
 * that a supervisor may send unasked, the two cannot lock each other.
 */
const PODMAN_BUFFER_BYTES = HTTP2_CONNECTION_WINDOW + (1 << 20);
/** How the start time of a container that has never run begins. */
const NEVER = "0001-";

function orGone(error: unknown): never {
  // Podman 4 answers 500 for a container that is removed while it looks at it.
  const isGone = statusOf(error) === 404 || (statusOf(error) === 500 && messageOf(error).includes("no such container"));
  throw isGone ? new SandboxGone() : error;
}

export class DockerRuntime implements Runtime {
  readonly kind = "docker";
  readonly stopping: Stopping | undefined;
  private readonly engine: Engine;
  private readonly images: Images;
  private readonly tools: ToolsVolume;
  private readonly directSockets: DirectSockets;
  private lastInfo: EngineInfo | undefined;

  constructor(private readonly options: DockerRuntimeOptions) {
    const isRemovedOnStop = options.ephemeral || options.selfRemoving;
    this.stopping = isRemovedOnStop
      ? undefined
      : { measure: (id) => this.measure(id), stop: (id) => this.stop(id), canResizeStopped: () => this.canUpdate() };
    this.directSockets = new DirectSockets(options, () => this.recentInfo());
    this.engine = options.engine;
    this.images = new Images(this.engine, options);
    this.tools = new ToolsVolume(this.engine, this.images);
  }

  async describe(): Promise<RuntimeDescription> {
    return describeEngine(await this.readInfo(), await this.engine.identify(), this.engine.host);
  }

  async canResize(): Promise<boolean> {
    // gVisor sizes its own kernel when it starts.
    return !this.options.ociRuntime && this.canUpdate();
  }

  async prepare(image: string): Promise<string> {
    await this.tools.ensure();
    return (await this.images.get(image)).id;
  }

  async create(id: string, spec: SandboxSpec): Promise<void> {
    const attempt = async () => {
      await this.prepare(spec.image);
      const [image, isPodman] = [await this.images.get(spec.image), await this.engine.isPodman()];
      const isRunc = (this.options.ociRuntime ?? (await this.recentInfo()).DefaultRuntime) === "runc";
      const template = { ...this.options, id, spec, image, isPodman, isRunc, toolsVolume: this.tools.name };
      const creating = this.directSockets.createWithMount(id, (bind) =>
        this.engine.docker.createContainer(containerOptions(template, bind)),
      );
      return this.engine.call(creating.catch(explainRefusedLimit).catch(ignoring(404)));
    };
    if (await attempt()) return;
    this.images.forgetAll();
    if (!(await attempt())) throw errors.imageUnavailable(spec.image, "it was removed while a sandbox was being made.");
  }

  async resize(id: string, size: Capacity): Promise<void> {
    const limits = resources(size, await this.engine.isPodman());
    await this.engine.call(this.container(id).update(limits).catch(orGone));
  }

  async connect(id: string): Promise<Connection> {
    const [container, isPodman] = [this.container(id), await this.engine.isPodman()];
    const { Config, HostConfig, State } = await this.engine.call(container.inspect().catch(orGone));
    if (State.Paused) throw errors.containerPaused(sandboxName(id));
    if (State.Status === "removing") throw new SandboxGone();
    // This is checked here, and not in `create`, so that it also covers a sandbox whose server died in between.
    const isNew = State.StartedAt.startsWith(NEVER);
    if (isNew) await this.checkProtections(HostConfig, isPodman);

    const offerSocket = await this.directSockets.prepare(id, HostConfig, isNew);

    const bufferBytes = isPodman ? PODMAN_BUFFER_BYTES : undefined;
    const options = { onStderr: this.stderrLogger(id), unref: this.options.unref, bufferBytes };
    const opened = Config.OpenStdin
      ? attachAndStart(container, options)
      : relayToSocket(container, State.Running, options);
    const stdio = await this.engine.call(opened.catch(retryIfChanging).catch(explainRefusedLimit).catch(orGone));
    return { stdio, direct: await offerSocket?.() };
  }

  async repair(id: string): Promise<void> {
    await this.engine.call(this.container(id).kill().catch(ignoring(404, 409)));
    await this.tools.fill();
  }

  async remove(id: string): Promise<void> {
    await this.engine.call(this.container(id).remove({ force: true, v: true }).catch(ignoring(404, 409)));
    new SocketFolder(id).remove();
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

  private async checkProtections(applied: HostConfig, isPodman: boolean): Promise<void> {
    // With gVisor the engine is asked again, since its default runtime may have changed.
    const info = await (this.options.ociRuntime ? this.readInfo() : this.recentInfo());
    // Podman reports no runtime for a container, and always uses its default one.
    requireProtections(isPodman ? { ...applied, Runtime: info.DefaultRuntime } : applied, info, this.options);
  }

  /** Podman takes half a second over each answer. */
  private async recentInfo(): Promise<EngineInfo> {
    return this.lastInfo ?? this.readInfo();
  }

  private async readInfo(): Promise<EngineInfo> {
    this.lastInfo = await this.engine.call<EngineInfo>(this.engine.docker.info());
    return this.lastInfo;
  }

  private async canUpdate(): Promise<boolean> {
    return canUpdateContainers(await this.engine.call(this.engine.identify()));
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
