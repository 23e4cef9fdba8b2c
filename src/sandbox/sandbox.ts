import type { Duplex, Readable } from "node:stream";
import * as z from "zod";
import {
  type Account,
  type CommandRequest,
  type FileEntry,
  type FolderListing,
  type FolderRequest,
  type ImageProgram,
  type LinkedPort,
  MAX_SERVICE_LOG_BYTES,
  type PortReach,
  type RawCommandRequest,
  type ServiceOutput,
  type ServiceRequest,
  type StreamName,
  type SupervisorStatus,
} from "../channel/messages.js";
import { MAX_PICTURE_BYTES } from "../channel/pictures.js";
import { errors } from "../protocol/errors.js";
import type { CommandResult, RawExecResult } from "../protocol/exec.js";
import { folderListing } from "../protocol/files.js";
import { randomHex } from "../protocol/ids.js";
import { type ServiceState, serviceState } from "../protocol/service.js";
import type { Authorized } from "./authorized.js";
import { ChannelTimeout } from "./channel-errors.js";
import { CommandReader, type ReaderHooks } from "./command-reader.js";
import { acceptConnections, type ConnectionListener, type Destination } from "./connections.js";
import { SandboxFileSystem } from "./file-system.js";
import { SandboxProcesses } from "./processes.js";
import { type RawStreams, runRaw } from "./raw-command.js";
import { ReconnectingChannel } from "./reconnecting-channel.js";
import { account, fileEntry, imageProgram, portReach, readBytes, serviceOutput, supervisorStatus } from "./replies.js";
import { QUICK_REPLY_MS, Requester } from "./requester.js";
import type { Runtime } from "./runtime.js";

const ACKNOWLEDGE_AFTER_MS = 100;
const MAX_ENTRY_BYTES = 4300;
/** JSON can spell one byte in six. */
const MAX_SERVICE_STATE_BYTES = 7 * MAX_SERVICE_LOG_BYTES;
const MAX_IMAGE_PROGRAM_BYTES = 7 << 20;

export interface RunOptions extends ReaderHooks {
  /** Asks the supervisor to kill the command. The result, which then says so, is still awaited. */
  signal: AbortSignal;
  /** After this long the supervisor, which keeps the command's own timeout, is taken to be broken. */
  replyTimeoutMs: number;
}

export interface UnpackOptions {
  as?: Account | undefined;
  /** Writes over what exists, and fails where a file would replace a folder. */
  inPlace?: boolean;
}

const pathQuery = (path: string, as: Account | undefined) => ({ path, ...(as && { account: JSON.stringify(as) }) });

/** The server's handle on one sandbox: the supervisor's routes, over a channel that reconnects. */
export class Sandbox {
  readonly processes: SandboxProcesses;
  readonly fileSystem: SandboxFileSystem;
  private readonly channel: ReconnectingChannel;
  private readonly requester: Requester;
  private unacknowledged: string[] = [];

  constructor(
    readonly runtime: Runtime,
    readonly id: string,
  ) {
    this.channel = new ReconnectingChannel(runtime, id);
    this.requester = new Requester(this.channel);
    this.processes = new SandboxProcesses(this.requester);
    this.fileSystem = new SandboxFileSystem(this.requester);
  }

  get lastContactAt(): number {
    return this.requester.lastContactAt;
  }

  /** Whether a caller may have run or written anything in it. */
  get isUsed(): boolean {
    return this.requester.isUsed;
  }

  markUsed(): void {
    this.requester.isUsed = true;
  }

  get isConnected(): boolean {
    return this.channel.isOpen;
  }

  /** Whether this server has let go of it. */
  get isDisconnected(): boolean {
    return this.channel.closed;
  }

  async connect(): Promise<void> {
    await this.channel.open();
    this.requester.lastContactAt = Date.now();
  }

  /** Safe to repeat: the supervisor runs an id once, and answers again with what it has. */
  run(id: string, request: Authorized<CommandRequest>, options: RunOptions): Promise<CommandResult> {
    this.markUsed();
    return this.sendCommand(id, request, options);
  }

  private async sendCommand(
    id: string,
    request: CommandRequest,
    { signal, replyTimeoutMs, ...hooks }: RunOptions,
  ): Promise<CommandResult> {
    const reader = new CommandReader(request.maxOutputLength, hooks);
    const cancel = () => this.cancel(id);
    const giveUpAt = Date.now() + replyTimeoutMs;
    signal.addEventListener("abort", cancel);
    try {
      return await this.requester.retrying(async (channel) => {
        if (signal.aborted) await cancel();
        return reader.read((read) => channel.sendCommand({ id, request }, giveUpAt - Date.now(), read));
      });
    } catch (error) {
      throw error instanceof ChannelTimeout ? errors.sandboxFailed("it did not end a command on time.") : error;
    } finally {
      signal.removeEventListener("abort", cancel);
    }
  }

  /** Runs a short command whose text Shellyard wrote, in a sandbox that no caller has used. */
  async runOwn(command: string, timeoutMs = QUICK_REPLY_MS): Promise<CommandResult> {
    const id = `own-${randomHex(12)}`;
    const request = { command, timeoutMs, maxOutputLength: 20_000, persistent: false, sessionEnv: {} };
    const result = await this.sendCommand(id, request, {
      onOutput() {},
      signal: new AbortController().signal,
      replyTimeoutMs: 2 * timeoutMs,
    });
    this.acknowledge([id]);
    return result;
  }

  /** Its streams cannot be replayed, so unlike `run` it ends with the channel. */
  runRaw(request: Authorized<RawCommandRequest>, streams: RawStreams): Promise<RawExecResult> {
    this.markUsed();
    return this.requester.retrying((channel) => runRaw(channel, request, streams), 1);
  }

  /** Has a command killed. Its own request still gives its ending. */
  async cancel(id: string): Promise<void> {
    await this.requester.ask({ method: "DELETE", path: "/command", query: { id } }, z.null()).catch(() => {});
  }

  /** The end of what a running command has printed. */
  readTail(id: string, stream: StreamName): Promise<string> {
    return this.requester.ask({ method: "GET", path: "/command/tail", query: { id, stream } }, z.string());
  }

  /** Each picture can be taken once. */
  async takePicture(name: string): Promise<Buffer> {
    const request = { method: "POST", path: "/picture", query: { name } } as const;
    const signal = AbortSignal.timeout(QUICK_REPLY_MS);
    return this.requester.retrying(
      async (channel) => readBytes(await channel.request({ ...request, signal }), MAX_PICTURE_BYTES),
      1,
    );
  }

  /** Lets the supervisor forget these results. It is sent a little later, with any others, off the caller's path. */
  acknowledge(ids: string[]): void {
    if (this.unacknowledged.push(...ids) > ids.length) return;
    setTimeout(() => {
      const body = this.unacknowledged.splice(0);
      if (this.isConnected)
        this.requester.ask({ method: "POST", path: "/acknowledge", body }, z.null()).catch(() => {});
    }, ACKNOWLEDGE_AFTER_MS).unref();
  }

  /** Also tells the supervisor how long to live on if it hears no more. */
  status(lingerMs: number): Promise<SupervisorStatus> {
    return this.requester.ask(
      { method: "POST", path: "/status", query: { lingerMs: String(lingerMs) } },
      supervisorStatus,
    );
  }

  listFiles(path: string, limit: number): Promise<FileEntry[]> {
    const request = { method: "GET", path: "/files", query: { path, limit: String(limit) } } as const;
    return this.requester.ask(request, z.array(fileEntry).max(limit), { maxBytes: limit * MAX_ENTRY_BYTES });
  }

  listFolder(body: FolderRequest): Promise<FolderListing> {
    const maxBytes = body.limit * MAX_ENTRY_BYTES;
    return this.requester.ask({ method: "POST", path: "/folder", body }, folderListing, { maxBytes });
  }

  readFile(path: string): Promise<Readable> {
    return this.requester.download({ method: "GET", path: "/file", query: { path } });
  }

  writeFile(path: string, body: Readable): Promise<FileEntry> {
    return this.requester.sendOnce({ method: "PUT", path: "/file", query: { path }, body }, fileEntry);
  }

  async deleteFile(path: string): Promise<void> {
    this.markUsed();
    await this.requester.ask({ method: "DELETE", path: "/file", query: { path } }, z.null());
  }

  /** A tar stream of a folder, without `.git`. Its size and its paths are the reader's to check. */
  packArchive(path: string): Promise<Readable> {
    return this.requester.download({ method: "GET", path: "/archive", query: { path } });
  }

  /** A tar stream of a whole folder, or of one file. */
  exportPath(path: string, signal: AbortSignal, as?: Account): Promise<Readable> {
    const query = pathQuery(path, as);
    return this.requester.download({ method: "GET", path: "/export", query, signal });
  }

  exportSnapshot(signal: AbortSignal): Promise<Readable> {
    return this.requester.download({ method: "GET", path: "/snapshot", signal });
  }

  async unpackArchive(path: string, body: Readable, { as, inPlace }: UnpackOptions = {}): Promise<void> {
    await this.requester.sendOnce(
      { method: "PUT", path: "/archive", query: { ...pathQuery(path, as), ...(inPlace && { inPlace: "1" }) }, body },
      z.null(),
    );
  }

  /** Has the sandbox's programs trust these certificates, beside the image's. */
  async trust(certificates: string): Promise<void> {
    await this.requester.ask({ method: "PUT", path: "/trust", body: { certificates } }, z.null());
  }

  async acceptConnections(
    onConnection: ConnectionListener,
    signal: AbortSignal,
    to: Destination = "proxy",
  ): Promise<void> {
    await acceptConnections(await this.channel.open(), to, onConnection, signal);
  }

  /** Resolves with nothing if no program listens on that port of the sandbox's loopback. */
  connectToPort(port: number): Promise<Duplex | undefined> {
    return this.requester.retrying((channel) => channel.tunnel(`/port?port=${port}`));
  }

  checkPort(port: number): Promise<PortReach> {
    return this.requester.ask(
      { method: "GET", path: "/port", query: { port: String(port), tellsReach: "1" } },
      portReach,
    );
  }

  /** A supervisor that is too old to honour an `Account` lacks this route, so nothing runs as the wrong user. */
  findUser(name: string): Promise<Account> {
    return this.requester.ask({ method: "GET", path: "/user", query: { name } }, account);
  }

  async provideUserName(name: string): Promise<void> {
    await this.requester.ask({ method: "PUT", path: "/user", query: { name } }, z.null());
  }

  imageProgram(): Promise<ImageProgram> {
    return this.requester.ask({ method: "GET", path: "/image" }, imageProgram, { maxBytes: MAX_IMAGE_PROGRAM_BYTES });
  }

  async openLinks(ports: LinkedPort[]): Promise<void> {
    await this.requester.ask({ method: "PUT", path: "/links", body: ports }, z.null());
  }

  /** Rejects if the image has no shell, or lacks the user that the container names. */
  async checkShell(): Promise<void> {
    await this.requester.ask({ method: "GET", path: "/shell" }, z.string());
  }

  async startService(body: Authorized<ServiceRequest>): Promise<void> {
    this.markUsed();
    await this.requester.ask({ method: "PUT", path: "/service", body }, z.null());
  }

  serviceState(): Promise<ServiceState> {
    return this.requester.ask({ method: "GET", path: "/service" }, serviceState, { maxBytes: MAX_SERVICE_STATE_BYTES });
  }

  serviceOutput(after: number): Promise<ServiceOutput> {
    const request = { method: "GET", path: "/service/output", query: { after: String(after) } } as const;
    return this.requester.ask(request, serviceOutput, { maxBytes: MAX_SERVICE_STATE_BYTES });
  }

  /** Leaves the sandbox running, for the next server to adopt. */
  disconnect(): void {
    this.channel.close();
  }
}
