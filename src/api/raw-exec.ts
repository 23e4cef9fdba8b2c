import { Transform } from "node:stream";
import { encodeFrame, FRAMES_TYPE, FrameKind } from "../channel/frames.js";
import { BadFrames, readRawRequest } from "../channel/raw-request.js";
import type { DirectCommands } from "../commands/gate.js";
import { parseJson } from "../http/json-body.js";
import { keepAlive } from "../http/keep-alive.js";
import { type Context, forbidRetry } from "../http/route.js";
import { errors, toApiError } from "../protocol/errors.js";
import { type RawExecEnding, rawExecRequest } from "../protocol/exec.js";
import { newId } from "../protocol/ids.js";
import { parse } from "../protocol/parse.js";
import { onAbort, unlessAborted } from "../util/signals.js";
import { copyWithBackpressure, waitForDrain } from "../util/streams.js";

/** While stdin is held back the socket is not read, and only a write can show that the client has gone. */
const PROBE_EVERY_MS = 1000;
const EMPTY_FRAME = encodeFrame(FrameKind.stdout, "");

const explain = (error: unknown) =>
  error instanceof BadFrames ? errors.invalid(null, error.message) : errors.cancelled();

/** A failure before the answer has begun is an ordinary HTTP error. After that, it is the last frame. */
export async function serveRawExec(
  commands: DirectCommands,
  { caller, params, request, response, signal }: Context<{ container_id: string }>,
): Promise<undefined> {
  const { opening, stdin } = await readRawRequest(request, caller.settings.max_body_size).catch((error) => {
    request.resume();
    throw explain(error);
  });
  const running = new AbortController();
  const unlink = onAbort(signal, () => running.abort(signal.reason));
  const input = new Transform({ transform: (bytes, _, done) => done(null, encodeFrame(FrameKind.stdin, bytes)) });
  copyWithBackpressure(stdin, input).then(
    () => input.end(),
    (error) => {
      running.abort(explain(error));
      request.resume();
    },
  );

  const begin = () => {
    if (response.headersSent) return;
    forbidRetry(response);
    response.writeHead(200, { "content-type": FRAMES_TYPE, "x-accel-buffering": "no" }).flushHeaders();
    keepAlive(response, EMPTY_FRAME, PROBE_EVERY_MS);
  };
  const end = (ending: RawExecEnding) => response.end(encodeFrame(FrameKind.ending, JSON.stringify(ending)));
  try {
    end(
      await commands.runRaw(caller, params.container_id, parse(rawExecRequest, parseJson(opening)), {
        callId: newId("call"),
        signal: running.signal,
        input,
        onWait: begin,
        onStart: begin,
        async onOutput(kind, bytes) {
          if (!response.write(encodeFrame(kind, bytes))) await unlessAborted(waitForDrain(response), running.signal);
        },
      }),
    );
  } catch (thrown) {
    const error = running.signal.aborted ? running.signal.reason : thrown;
    if (response.headersSent) end({ error: toApiError(error).body });
    throw error;
  } finally {
    unlink();
    input.destroy();
  }
}
