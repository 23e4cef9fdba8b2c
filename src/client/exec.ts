import type { ClientRequest } from "node:http";
import { Readable, Transform, type Writable } from "node:stream";
import { isUint8Array } from "node:util/types";
import { encodeFrame, FRAMES_TYPE, FrameDecoder, FrameKind } from "../channel/frames.js";
import type { Outcome } from "../channel/messages.js";
import { CALL_HEADER, type RawExecEnding, type RawExecRequest, type RawExecResult } from "../protocol/exec.js";
import { quoteAll } from "../util/shell-quote.js";
import { onAbort, unlessAborted } from "../util/signals.js";
import { relayedError, ShellyardError } from "./error.js";
import type { Abortable, Transport } from "./transport.js";
import type { OptionNames } from "./unknown-options.js";

/** Text for the shell, or a program and its arguments. */
export type CommandLine = string | readonly string[];

/** A stream, which is left open, or a function. The command waits for either. */
export type OutputSink = Writable | ((bytes: Buffer) => unknown);

export interface ExecOptions extends Abortable {
  cwd?: string | undefined;
  env?: Record<string, string> | undefined;
  /** Runs it as this user of the image, such as "root" or "postgres". */
  user?: string | undefined;
  timeoutMs?: number | undefined;
  /** At a timeout or an abort, it gets SIGTERM and this long to end before it is killed. */
  graceMs?: number | undefined;
  stdin?: string | Uint8Array | AsyncIterable<string | Uint8Array> | undefined;
  /** Takes the bytes as they come, in place of the result's `stdout`. */
  stdout?: OutputSink | undefined;
  stderr?: OutputSink | undefined;
}

export const EXEC_OPTIONS: OptionNames<ExecOptions> = {
  cwd: true,
  env: true,
  user: true,
  timeoutMs: true,
  graceMs: true,
  stdin: true,
  stdout: true,
  stderr: true,
  signal: true,
};

export interface ExecResult {
  /** 124 after a timeout, as timeout(1) has it. */
  exitCode: number;
  timedOut: boolean;
  stdout: string;
  stderr: string;
  durationMs: number;
  /** What the output does not show, such as a kill for lack of memory. */
  notes: string[];
}

const TIMEOUT_EXIT_CODE = 124;
const MAX_BUFFERED_MB = 128;
const STOP_TIMEOUT_MS = 5000;

/** Operators have written patterns for words in quotes. The policy tries the plain spelling too. */
export const toShellLine = (command: CommandLine): string =>
  typeof command === "string" ? command : quoteAll(command);

export const toExitStatus = (outcome: Outcome): Pick<ExecResult, "exitCode" | "timedOut"> =>
  outcome.type === "timeout"
    ? { exitCode: TIMEOUT_EXIT_CODE, timedOut: true }
    : { exitCode: outcome.exit_code, timedOut: false };

export const writeTo = (sink: OutputSink, bytes: Buffer): unknown =>
  typeof sink === "function"
    ? sink(bytes)
    : new Promise((done, fail) => sink.write(bytes, (error) => (error ? fail(error) : done(null))));

/** `path` is the container's route. */
export async function exec(
  transport: Transport,
  path: string,
  command: CommandLine,
  options: ExecOptions,
): Promise<ExecResult> {
  const { signal, graceMs } = options;
  if (!signal || !graceMs) return send(transport, path, command, options);

  // An abort has the server stop the call, whose output goes on until it has ended. Only if that fails is it cut off.
  const cutOff = new AbortController();
  const cut = () => cutOff.abort(signal.reason);
  let callId: string | undefined;
  let timer: NodeJS.Timeout | undefined;
  const unlink = onAbort(signal, () => {
    if (!callId) return cut();
    transport.json("POST", `${path}/calls/${callId}/stop`).catch(cut);
    timer = setTimeout(cut, graceMs + STOP_TIMEOUT_MS);
  });
  try {
    return await send(transport, path, command, { ...options, signal: cutOff.signal }, (id) => (callId = id));
  } finally {
    unlink();
    clearTimeout(timer);
    signal.throwIfAborted();
  }
}

async function send(
  transport: Transport,
  path: string,
  command: CommandLine,
  options: ExecOptions,
  onStart?: (callId: string | undefined) => void,
): Promise<ExecResult> {
  const { cwd, env, user, timeoutMs, graceMs, stdin, signal } = options;
  const opening: RawExecRequest = {
    command: toShellLine(command),
    cwd,
    env,
    user,
    timeout_ms: timeoutMs,
    grace_ms: graceMs,
  };
  const [stdout, stderr] = [
    createOutputCollector("stdout", options.stdout),
    createOutputCollector("stderr", options.stderr),
  ];

  const request = transport.open("POST", `${path}/exec`, { "content-type": FRAMES_TYPE }, options);
  request.write(encodeFrame(FrameKind.opening, JSON.stringify(opening)));
  const input = feed(request, stdin);
  try {
    const response = await transport.answerTo(request, options);
    onStart?.(response.headers[CALL_HEADER]?.toString());
    const frames = new FrameDecoder();
    const ending: Buffer[] = [];
    for await (const chunk of explained(response, (error) => transport.explain(error, options))) {
      for (const [kind, piece] of frames.decode(chunk)) {
        if (kind === FrameKind.ending) ending.push(piece);
        else {
          const written = (kind === FrameKind.stdout ? stdout : stderr).write(piece);
          await (signal ? unlessAborted(written, signal) : written);
        }
      }
    }
    if (ending.length === 0) throw transport.explain("the answer ended before the command did", options);
    return {
      ...toExecResult(JSON.parse(Buffer.concat(ending).toString())),
      stdout: stdout.text(),
      stderr: stderr.text(),
    };
  } catch (error) {
    request.destroy();
    throw input.failure ?? error;
  } finally {
    input.stop();
  }
}

async function* explained(response: Readable, explain: (error: unknown) => unknown): AsyncGenerator<Buffer> {
  try {
    yield* response;
  } catch (error) {
    throw explain(error);
  }
}

function toExecResult(ending: RawExecEnding): Omit<ExecResult, "stdout" | "stderr"> {
  if ("error" in ending) throw relayedError(ending.error);
  const { outcome, duration_ms: durationMs, notes }: RawExecResult = ending;
  return { ...toExitStatus(outcome), durationMs, notes };
}

/** A command may end before its input does. A stream of the caller's is then left open, with the rest unread. */
function feed(request: ClientRequest, stdin: ExecOptions["stdin"] = "") {
  const state = { failure: undefined as unknown, stop: () => void (request.writableFinished || request.destroy()) };
  if (typeof stdin === "string" || isUint8Array(stdin)) {
    request.end(encodeFrame(FrameKind.stdin, Buffer.from(stdin)));
    return state;
  }
  const source = stdin instanceof Readable ? stdin : Readable.from(stdin, { objectMode: false });
  const framed = new Transform({ transform: (bytes, _, done) => done(null, encodeFrame(FrameKind.stdin, bytes)) });
  const fail = (error: unknown) => {
    state.failure = error;
    request.destroy();
  };
  source.on("error", fail).pipe(framed).pipe(request);
  request.on("close", () => (source === stdin ? source.off("error", fail).unpipe(framed) : source.destroy()));
  return state;
}

function createOutputCollector(name: string, sink: OutputSink | undefined) {
  const kept: Buffer[] = [];
  let keptBytes = 0;
  return {
    text: () => Buffer.concat(kept).toString(),
    async write(bytes: Buffer): Promise<unknown> {
      if (sink) return writeTo(sink, bytes);
      keptBytes += bytes.length;
      if (keptBytes <= MAX_BUFFERED_MB << 20) return kept.push(bytes);
      const advice = `Stream it: pass a stream or a function as the option '${name}'.`;
      throw new ShellyardError(`The command's ${name} is over ${MAX_BUFFERED_MB} MiB. ${advice}`, "output_too_large");
    },
  };
}
