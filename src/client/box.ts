import type { Socket } from "node:net";
import { posix } from "node:path";
import type { Readable } from "node:stream";
import { INTERACTIVE_SHELL } from "../protocol/attachment.js";
import type { Page } from "../protocol/common.js";
import type { Container, ContainerImage, Refusal } from "../protocol/containers.js";
import type { Folder, FolderQuery } from "../protocol/files.js";
import type { Preview } from "../protocol/previews.js";
import type { ContainerProcess, CreateProcessRequest } from "../protocol/processes.js";
import type { PortState } from "../protocol/service.js";
import type { Snapshot } from "../protocol/snapshots.js";
import type { Warning } from "../protocol/warnings.js";
import { HOME_DIR, WORK_DIR } from "../sandbox/runtime.js";
import { messageOf } from "../util/errors.js";
import { tarEntries } from "../util/tar-entries.js";
import { type AgentsShell, agentsShell } from "./agents-shell.js";
import type { BoxOptions } from "./box-options.js";
import { ShellyardError } from "./error.js";
import { type CommandLine, EXEC_OPTIONS, type ExecOptions, type ExecResult, exec } from "./exec.js";
import { type ArtifactOptions, copyArtifacts } from "./files/artifacts.js";
import { CopyLimit } from "./files/copy-limit.js";
import { packContent, packPath } from "./files/pack-path.js";
import type { PackOptions } from "./files/selection.js";
import type { CopyOptions, CopyOutOptions } from "./files/unpack.js";
import { type CopyReport, unpack } from "./files/unpack.js";
import { toHandle } from "./handle.js";
import type { ForwardedPort, Forwarder, ForwardOptions } from "./ports/forward.js";
import { openTunnel } from "./ports/tunnel.js";
import {
  BoxProcess,
  type ProcessResult,
  SPAWN_OPTIONS,
  type SpawnOptions,
  toProcessRequest,
} from "./processes/box-process.js";
import { type InteractOptions, interact } from "./processes/interact.js";
import { BoxService } from "./services/box-service.js";
import { READINESS_OPTIONS, type Readiness } from "./services/conditions.js";
import type { BoxServiceState } from "./services/state.js";
import { waitUntilReady } from "./services/wait.js";
import { Snapshots } from "./snapshots.js";
import type { Abortable, Transport } from "./transport.js";
import { type OptionNames, warnOfUnknownOptions } from "./unknown-options.js";
import { libraryWarnings, type OnWarning } from "./warnings.js";

export interface SnapshotOptions extends Abortable {
  name?: string | undefined;
  expiresInSeconds?: number | undefined;
}

const COPY_IN_OPTIONS: OptionNames<PackOptions & CopyOptions> = {
  gitignore: true,
  include: true,
  exclude: true,
  user: true,
  signal: true,
};

/** What a box needs of the Shellyard that made it. */
export interface BoxDeps {
  transport: Transport;
  forwarder: Forwarder;
  create(options: BoxOptions): Promise<Box>;
  forget(box: Box): unknown;
  onWarning: OnWarning;
  /** False for a container that someone else made, which closing the box leaves running. */
  ownsContainer: boolean;
}

/** A running container. Relative paths in it start from /mnt/data. */
export class Box implements AsyncDisposable {
  readonly id: string;
  readonly image: string;
  /** What boxes that link to this one can reach. */
  readonly ports: readonly number[];
  // These hold the key and secrets, which a failed test must not print.
  readonly #deps: BoxDeps;
  readonly #options: BoxOptions;
  readonly #path: string;
  readonly #forwards: ForwardedPort[] = [];
  readonly #service: BoxService;
  /** What messages call it. */
  readonly #label: string;
  readonly #warnings = new Set<string>();
  #closing: Promise<void> | undefined;

  constructor(deps: BoxDeps, { id, image }: Container, options: BoxOptions) {
    this.id = id;
    this.image = image;
    this.ports = options.ports ?? [];
    this.#deps = deps;
    this.#options = options;
    this.#path = `/containers/${id}`;
    this.#service = new BoxService(deps.transport, `${this.#path}/service`);
    this.#label = options.name ? `${options.name} (${image})` : image;
  }

  /** A text with which another process reaches this box, through `Shellyard.attach`. It holds the server's key. */
  get handle(): string {
    const { baseUrl, apiKey } = this.#deps.transport;
    return toHandle({ baseUrl, apiKey, id: this.id, ports: this.ports, isService: Boolean(this.#options.service) });
  }

  /** A non-zero exit and a timeout are results. An abort kills the command, and rejects with the signal's reason. */
  async exec(command: CommandLine, options: ExecOptions = {}): Promise<ExecResult> {
    warnOfUnknownOptions("exec", options, EXEC_OPTIONS, this.#warnOnce);
    if (options.user) await this.#deps.transport.requireSupport("'user'");
    return exec(this.#deps.transport, this.#path, command, options);
  }

  /** Starts a process, and resolves without waiting for its end. */
  spawn(command: CommandLine, options: SpawnOptions = {}): Promise<BoxProcess> {
    warnOfUnknownOptions("spawn", options, SPAWN_OPTIONS, this.#warnOnce);
    return this.#startProcess(toProcessRequest(command, options), options);
  }

  /** Newest first, with those that have ended. */
  async processes(options?: Abortable): Promise<BoxProcess[]> {
    const { data } = await this.#get<Page<ContainerProcess>>("/processes", options);
    return data.map((process) => new BoxProcess(this.#deps.transport, process));
  }

  /** Like `exec`, with a terminal if asked, with no time limit, and through restarts of the server. */
  interact(command: CommandLine, options: InteractOptions = {}): Promise<ProcessResult> {
    return interact((request) => this.#startProcess(request, options), command, options);
  }

  /** Opens a shell on this program's own terminal, and resolves when the user leaves it. */
  shell(options: InteractOptions = {}): Promise<ProcessResult> {
    const { stdin, stdout, stderr } = process;
    return this.interact(INTERACTIVE_SHELL, { stdin, stdout, stderr, tty: stdin.isTTY, ...options });
  }

  /** For the Agents SDK: `shellTool({ shell: box.asShell() })`. */
  asShell(): AgentsShell {
    return agentsShell(this.#deps.transport, `${this.#path}/exec`);
  }

  /** Copies a local folder's contents, or one file, into the folder `dir`. */
  async copyIn(localPath: string, dir = ".", options: PackOptions & CopyOptions = {}): Promise<void> {
    warnOfUnknownOptions("copyIn", options, COPY_IN_OPTIONS, this.#warnOnce);
    await this.putArchive(await packPath(localPath, options, this.#warnOnce), dir, options);
  }

  /** Copies a folder's contents, or one file, into `localDir`. Whatever would lead outside it is skipped. */
  async copyOut(path: string, localDir: string, options: CopyOutOptions = {}): Promise<CopyReport> {
    return unpack(await this.getArchive(path, options), localDir, { limit: new CopyLimit(options.maxBytes) });
  }

  /** Copies what a glob matches to the same paths below `localDir`, as safely as `copyOut`, and never into `.git`. */
  copyArtifacts(glob: string, localDir: string, options: ArtifactOptions = {}): Promise<CopyReport> {
    return copyArtifacts(this, glob, localDir, options);
  }

  writeFile(path: string, content: string | Uint8Array, options: { mode?: number } & CopyOptions = {}): Promise<void> {
    const tar = packContent(posix.basename(path), content, options.mode ?? 0o644);
    return this.putArchive(tar, posix.dirname(path), options);
  }

  async readFile(path: string, options?: CopyOptions): Promise<Buffer> {
    let pieces: Buffer[] | undefined;
    // A file's tar is read to its end, so that its connection can be used again.
    for await (const { header, content } of tarEntries(await this.getArchive(path, options))) {
      if (pieces || header.type !== "file" || posix.normalize(header.name) !== posix.basename(path)) break;
      pieces = [];
      for await (const piece of content) pieces.push(piece);
    }
    if (pieces) return Buffer.concat(pieces);
    throw new ShellyardError(`'${path}' is not a plain file. Use copyOut for a folder.`, "no_file");
  }

  /** One page of a folder's entries, with its folders first. */
  listFolder(path = ".", options: Partial<Omit<FolderQuery, "path">> & Abortable = {}): Promise<Folder> {
    const { contains = "", offset = 0, limit = 100 } = options;
    return this.#get(
      `/folder?${new URLSearchParams({ path, contains, offset: `${offset}`, limit: `${limit}` })}`,
      options,
    );
  }

  async putArchive(tar: Readable, dir = ".", options?: CopyOptions): Promise<void> {
    await this.#deps.transport.upload("PUT", await this.#archivePath(dir, options), tar, options);
  }

  /** The tar is as the sandbox made it: do not trust its paths. */
  async getArchive(path = ".", options?: CopyOptions): Promise<Readable> {
    return this.#deps.transport.download(await this.#archivePath(path, options), options);
  }

  /** A port on this machine's loopback that leads to `port` in the box. */
  async forward(port: number, options: ForwardOptions = {}): Promise<ForwardedPort> {
    const isService = Boolean(this.#options.service);
    const {
      localPort,
      onError = (error) => this.#warnOnce(libraryWarnings.forwardFailed(port, messageOf(error), isService)),
    } = options;
    const [forwarded, state] = await this.#deps.forwarder.open(`${this.#path}/ports/${port}`, { localPort, onError });
    state.warnings?.forEach(this.#warnOnce);
    this.#forwards.push(forwarded);
    return forwarded;
  }

  connect(port: number): Promise<Socket> {
    return openTunnel(this.#deps.transport, `${this.#path}/ports/${port}`);
  }

  /** A link by which a browser reaches `port`, for a day unless `expiresInSeconds` says otherwise. */
  async preview(port: number, options: Pick<SnapshotOptions, "expiresInSeconds" | "signal"> = {}): Promise<Preview> {
    const body = { port, expires_after: toExpiry(options) };
    const preview = await this.#deps.transport.json<Preview>("POST", `${this.#path}/previews`, body, options);
    for (const warning of preview.warnings ?? []) this.#deps.onWarning(warning);
    return preview;
  }

  async previews(options?: Abortable): Promise<Preview[]> {
    return (await this.#get<Page<Preview>>("/previews", options)).data;
  }

  async revokePreview(id: string, options?: Abortable): Promise<void> {
    await this.#deps.transport.json("DELETE", `${this.#path}/previews/${encodeURIComponent(id)}`, undefined, options);
  }

  async isPortOpen(port: number, options?: Abortable): Promise<boolean> {
    const { open, warnings } = await this.#get<PortState>(`/ports/${port}`, options);
    warnings?.forEach(this.#warnOnce);
    return open;
  }

  /** The hosts that it tried to reach and was not allowed to. */
  async refusals(options?: Abortable): Promise<Refusal[]> {
    return (await this.#get<Page<Refusal>>("/refusals", options)).data;
  }

  /** The image's ENTRYPOINT, CMD, USER, WORKDIR and HEALTHCHECK. */
  imageConfig(options?: Abortable): Promise<ContainerImage> {
    return this.#get("/image", options);
  }

  serviceState(options?: Abortable): Promise<BoxServiceState> {
    return this.#service.state(options);
  }

  /** With `follow`, a stream of all the service's output, which ends when the service does or the box is closed. */
  logs(options: Abortable & { follow: true }): Readable;
  logs(options?: Abortable & { follow?: false }): Promise<string>;
  logs(options: Abortable & { follow?: boolean } = {}): Readable | Promise<string> {
    return options.follow ? this.#service.follow(options) : this.serviceState(options).then(({ logs }) => logs);
  }

  async waitFor(readiness: Readiness, { signal }: Abortable = {}): Promise<void> {
    warnOfUnknownOptions("waitFor", readiness, READINESS_OPTIONS, this.#warnOnce);
    const isService = Boolean(this.#options.service);
    this.#service.isExpectedToRun = false;
    await waitUntilReady(this, readiness, { label: this.#label, isService, signal });
    this.#service.isExpectedToRun = isService && readiness.exit === undefined && this.#deps.ownsContainer;
  }

  /** Saves the files in /mnt/data and the home folder. */
  snapshot(options: SnapshotOptions = {}): Promise<Snapshot> {
    const body = { name: options.name, expires_after: toExpiry(options) };
    return this.#deps.transport.json("POST", `${this.#path}/snapshots`, body, options);
  }

  /** A new box with this one's options and files, and none of its processes. */
  async fork(changes: BoxOptions = {}): Promise<Box> {
    const { signal } = changes;
    // The expiry is for a process that dies before it can delete the snapshot.
    const snapshot = await this.snapshot({ expiresInSeconds: 3600, signal });
    // The snapshot has the current content of those in /mnt/data and the home folder.
    const files = this.#options.files?.filter(
      ({ target }) => ![WORK_DIR, HOME_DIR].some((dir) => posix.resolve(WORK_DIR, target, "x").startsWith(`${dir}/`)),
    );
    try {
      return await this.#deps.create({ ...this.#options, files, ...changes, signal, snapshot });
    } finally {
      await new Snapshots(this.#deps.transport).delete(snapshot).catch(() => {});
    }
  }

  /** Removes the container, unless the box came from `yard.get`. A repeat does nothing. */
  close(): Promise<void> {
    this.#closing ??= this.#release().finally(() => this.#deps.forget(this));
    return this.#closing;
  }

  /** Removes the container, whoever made it. */
  async remove(): Promise<void> {
    await this.close();
    if (!this.#deps.ownsContainer) await this.#deps.transport.deleteIfThere(this.#path);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** A poll or a loop would give the same warning many times. */
  readonly #warnOnce = (warning: Warning): void => {
    if (!this.#warnings.has(warning.message)) this.#deps.onWarning(warning);
    this.#warnings.add(warning.message);
  };

  async #release(): Promise<void> {
    for (const forwarded of this.#forwards) await forwarded.close();
    await this.#service.close(this.#label, this.ports.length > 0, this.#warnOnce);
    if (this.#deps.ownsContainer) await this.#deps.transport.deleteIfThere(this.#path);
  }

  async #startProcess(request: CreateProcessRequest, options: Abortable): Promise<BoxProcess> {
    const { transport } = this.#deps;
    return new BoxProcess(transport, await transport.json("POST", `${this.#path}/processes`, request, options));
  }

  #get<Reply>(path: string, options?: Abortable): Promise<Reply> {
    return this.#deps.transport.json("GET", this.#path + path, undefined, options);
  }

  async #archivePath(path: string, { user }: CopyOptions = {}): Promise<string> {
    if (user) await this.#deps.transport.requireSupport("'user'");
    return `${this.#path}/archive?${new URLSearchParams({ path, ...(user && { user }) })}`;
  }
}

const toExpiry = ({ expiresInSeconds: seconds }: SnapshotOptions) => (seconds === undefined ? undefined : { seconds });
