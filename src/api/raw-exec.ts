import { PassThrough } from "node:stream";
import { encodeFrame, FRAMES_TYPE, FrameKind, frameHeader } from "../channel/frames.js";
import { BadFrames, readRawRequest } from "../channel/raw-request.js";
import type { Gate } from "../commands/gate.js";
import { requirePermit } from "../commands/gate.js";
import { defaultTimeoutMs } from "../commands/limits.js";
import type { Containers } from "../containers/containers.js";
import { parseJson } from "../http/json-body.js";
import { keepAlive } from "../http/keep-alive.js";
import { type Context, forbidRetry } from "../http/route.js";
import { errors, toApiError } from "../protocol/errors.js";
import { CALL_HEADER, type RawExecEnding, rawExecRequest } from "../protocol/exec.js";
import { newId } from "../protocol/ids.js";
import { parse } from "../protocol/parse.js";
import { forwardAbort, unlessAborted } from "../util/signals.js";
import { copyWithBackpressure, waitForDrain } from "../util/streams.js";
import { MAX_TIMER_MS } from "../util/time.js";

/** While stdin is held back the socket is not read, and only a write can show that the client has gone. */
const PROBE_EVERY_MS = 1000;
const EMPTY_FRAME = encodeFrame(FrameKind.stdout, "");

const explain = (error: unknown) =>
  error instanceof BadFrames ? errors.invalid(null, error.message) : errors.cancelled();

/** A failure before the answer has begun is an ordinary HTTP error. After that, it is the last frame. */
export async function serveRawExec(
  containers: Containers,
  gate: Gate,
  { caller, params, request, response, signal }: Context<{ container_id: string }>,
): Promise<undefined> {
  const { opening, stdin } = await readRawRequest(request, caller.settings.max_body_size).catch((error) => {
    request.resume();
    throw explain(error);
  });
  const running = new AbortController();
  const unlink = forwardAbort(signal, running);
  const input = new PassThrough();
  copyWithBackpressure(stdin, input).then(
    () => input.end(),
    (error) => {
      running.abort(explain(error));
      request.resume();
    },
  );

  const callId = newId("call");
  const begin = () => {
    if (response.headersSent) return;
    forbidRetry(response);
    response
      .writeHead(200, { "content-type": FRAMES_TYPE, "x-accel-buffering": "no", [CALL_HEADER]: callId })
      .flushHeaders();
    keepAlive(response, EMPTY_FRAME, PROBE_EVERY_MS);
  };
  const end = (ending: RawExecEnding) => response.end(encodeFrame(FrameKind.ending, JSON.stringify(ending)));
  try {
    const program = parse(rawExecRequest, parseJson(opening));
    // A pause in the command's input or in its reader, such as a pager, is allowed for as long as the command may run.
    const timeoutMs = program.timeout_ms ?? defaultTimeoutMs(caller.settings);
    response.setTimeout(Math.min(timeoutMs + caller.settings.client_timeout_ms, MAX_TIMER_MS));
    const asked = { kind: "raw", program, author: "caller", via: "raw_exec", callId } as const;
    const container = await containers.open(caller, params.container_id, signal);
    const permit = requirePermit(
      await gate.authorize(caller, container, asked, { signal: running.signal, onWait: begin }),
    );

    const handle = gate.start(permit, {
      stdin: input,
      onStart: begin,
      async onOutput(kind, bytes) {
        response.write(frameHeader(kind, bytes.length));
        if (!response.write(bytes)) await unlessAborted(waitForDrain(response), running.signal);
      },
    });
    end(await handle.result);
  } catch (thrown) {
    const error = running.signal.aborted ? running.signal.reason : thrown;
    if (response.headersSent) end({ error: toApiError(error).body });
    throw error;
  } finally {
    unlink();
    input.destroy();
  }
}
