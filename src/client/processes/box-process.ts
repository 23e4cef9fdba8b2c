import type { TerminalSize } from "../../channel/processes.js";
import {
  type ContainerProcess,
  type CreateProcessRequest,
  MAX_WAIT_MS,
  type ProcessOutput,
} from "../../protocol/processes.js";
import { type CommandLine, toExitStatus, toShellLine } from "../exec.js";
import type { Abortable, Transport } from "../transport.js";
import type { OptionNames } from "../unknown-options.js";
import { type AttachOptions, attach } from "./attach.js";

export interface SpawnOptions extends Abortable {
  cwd?: string | undefined;
  env?: Record<string, string> | undefined;
  user?: string | undefined;
  /** There is no limit without it. */
  timeoutMs?: number | undefined;
  /** Keeps its stdin open, for `write` and `attach`. */
  stdin?: boolean | undefined;
  /** Gives it a terminal of this size, which takes input too. */
  pty?: TerminalSize | undefined;
}

export const SPAWN_OPTIONS: OptionNames<SpawnOptions> = {
  cwd: true,
  env: true,
  user: true,
  timeoutMs: true,
  stdin: true,
  pty: true,
  signal: true,
};

export interface ProcessResult {
  /** 124 after a timeout, and -1 if the process was deleted or its sandbox stopped. */
  exitCode: number;
  timedOut: boolean;
  notes: string[];
}

/** A program in a box that runs on by itself, also when this program or the server has gone. */
export class BoxProcess {
  readonly id: string;
  readonly pid: number | null;
  readonly command: string;
  readonly hasTerminal: boolean;
  /** As it was when this object was made. `result` asks again. */
  readonly status: ContainerProcess["status"];
  readonly #transport: Transport;
  readonly #path: string;

  constructor(transport: Transport, { id, pid, command, pty, status, container_id }: ContainerProcess) {
    this.id = id;
    this.pid = pid;
    this.command = command;
    this.hasTerminal = pty !== null;
    this.status = status;
    this.#transport = transport;
    this.#path = `/containers/${container_id}/processes/${id}`;
  }

  /** Reads from a byte offset. Pass `next` as the next call's `after`. */
  output({
    after = 0,
    waitMs = 0,
    signal,
  }: { after?: number; waitMs?: number } & Abortable = {}): Promise<ProcessOutput> {
    return this.#transport.json("GET", `${this.#path}/output?after=${after}&wait_ms=${waitMs}`, undefined, { signal });
  }

  write(input: string | Uint8Array, options?: Abortable): Promise<void> {
    return this.#post("input", { base64: Buffer.from(input).toString("base64") }, options);
  }

  closeStdin(options?: Abortable): Promise<void> {
    return this.#post("input", { close: true }, options);
  }

  signal(signal: NodeJS.Signals, options?: Abortable): Promise<void> {
    return this.#post("signal", { signal }, options);
  }

  resize(size: TerminalSize, options?: Abortable): Promise<void> {
    return this.#post("resize", size, options);
  }

  /** Joins streams to it until it ends, through restarts of the server. An abort leaves it running. */
  async attach(options: AttachOptions = {}): Promise<ProcessResult> {
    return toResult(await attach(this.#transport, this.#path, this.hasTerminal, options));
  }

  /** Resolves with nothing while it runs. */
  async result(options?: Abortable): Promise<ProcessResult | undefined> {
    const process = await this.#retrieve(options);
    return process.outcome ? toResult(process) : undefined;
  }

  /** Resolves when it has ended. */
  async wait(options: Abortable = {}): Promise<ProcessResult> {
    for (;;) {
      const process = await this.#retrieve(options);
      if (process.outcome) return toResult(process);
      // An offset past the end gives no output, and is answered when the process ends.
      await this.output({ ...options, after: Number.MAX_SAFE_INTEGER, waitMs: MAX_WAIT_MS });
    }
  }

  /** Kills it and all that it started, if it still runs, and forgets its output. A repeat does nothing. */
  kill(options?: Abortable): Promise<void> {
    return this.#transport.deleteIfThere(this.#path, options);
  }

  #retrieve(options?: Abortable): Promise<ContainerProcess> {
    return this.#transport.json("GET", this.#path, undefined, options);
  }

  async #post(action: string, body: object, options?: Abortable): Promise<void> {
    await this.#transport.json("POST", `${this.#path}/${action}`, body, options);
  }
}

const toResult = ({ outcome, notes }: ContainerProcess): ProcessResult => ({
  ...toExitStatus(outcome ?? { type: "exit", exit_code: -1 }),
  notes,
});

export const toProcessRequest = (command: CommandLine, options: SpawnOptions): CreateProcessRequest => ({
  command: toShellLine(command),
  cwd: options.cwd,
  env: options.env,
  user: options.user,
  stdin: options.stdin,
  pty: options.pty,
  timeout_ms: options.timeoutMs,
});
