import type { Readable } from "node:stream";
import { Transform, type TransformCallback } from "node:stream";
import { encodeFrame, FrameKind } from "../channel/frames.js";
import type { RawExecResult } from "../protocol/exec.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import type { ResultDetails } from "../turn-log/record.js";
import { forwardAbort, onAbort, unlessAborted } from "../util/signals.js";
import type { Execution } from "./execution.js";
import { accountFor, commandContext, useShell } from "./shell.js";

/** Time for the supervisor to kill a command and report, once its grace period is over. */
const KILL_TIMEOUT_MS = 3000;

export interface RawHooks {
  stdin: Readable;
  onStart(): void;
  /** Nothing more is read from the sandbox until this has resolved. */
  onOutput(frameKind: number, bytes: Buffer): Promise<void>;
}

/** Runs one command whose input and output are streams. The turn log gets the start of its input, and no output. */
export function runRaw(execution: Execution<"raw">, { stdin, onStart, onOutput }: RawHooks): Promise<RawExecResult> {
  const { caller, container, request, stop, stamp, log, activity } = execution;
  const command = {
    ...commandContext(execution, request.program),
    id: request.callId,
    command: request.program.command,
  };

  return useShell(container, command.persistent, { signal: stop, stop }, async (sandbox) => {
    const account = await accountFor(execution, sandbox);
    const { signal, release } = cutOffSignal(execution, sandbox, command.graceMs);
    const input = new StdinRecorder(caller.settings.output_length);
    onStart();
    log.markStarted();
    try {
      const result = await sandbox.runRaw(stamp({ ...command, account }), {
        input: stdin.pipe(input),
        // A reader that has paused must not hold up a stop.
        onOutput: (kind, bytes) => unlessAborted(onOutput(kind, bytes), signal),
        signal,
      });
      stop.throwIfAborted();
      activity.emit("result", result);
      log.result({ outcome: result.outcome, duration_ms: result.duration_ms, ...input.recorded });
      return { ...result, notes: [...result.notes, ...container.takeNotes()] };
    } catch (error) {
      log.close(stop.reason ?? container.ended.reason ?? error, input.recorded);
      throw stop.reason ?? error;
    } finally {
      input.destroy();
      release();
    }
  });
}

/** Returns the signal that ends a command's streams. One that is stopped with a grace period is heard out first. */
function cutOffSignal({ request, signal, stop }: Execution<"raw">, sandbox: Sandbox, graceMs: number | undefined) {
  if (!graceMs) return { signal: stop, release() {} };
  const cutOff = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const unlinkSignal = forwardAbort(signal, cutOff);
  const unlinkStop = onAbort(stop, () => {
    if (signal.aborted) return;
    void sandbox.cancel(request.callId);
    timer = setTimeout(() => cutOff.abort(stop.reason), graceMs + KILL_TIMEOUT_MS);
  });
  return {
    signal: cutOff.signal,
    release() {
      clearTimeout(timer);
      unlinkSignal();
      unlinkStop();
    },
  };
}

/** Puts stdin into the channel's frames, and keeps its first bytes for the turn log. */
class StdinRecorder extends Transform {
  private readonly start: Buffer[] = [];
  private bytes = 0;

  constructor(private readonly maxKeptBytes: number) {
    super();
  }

  get recorded(): Pick<ResultDetails, "stdin" | "stdin_bytes"> {
    return this.bytes > 0 ? { stdin: Buffer.concat(this.start).toString(), stdin_bytes: this.bytes } : {};
  }

  override _transform(chunk: Buffer, _: BufferEncoding, done: TransformCallback): void {
    if (this.bytes < this.maxKeptBytes) this.start.push(chunk.subarray(0, this.maxKeptBytes - this.bytes));
    this.bytes += chunk.length;
    done(null, encodeFrame(FrameKind.stdin, chunk));
  }
}
