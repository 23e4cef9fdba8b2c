import { PassThrough, type Readable } from "node:stream";
import { encodeFrame, FrameDecoder, FrameKind } from "../channel/frames.js";
import type { RawCommandRequest } from "../channel/messages.js";
import { errors } from "../protocol/errors.js";
import type { RawExecResult } from "../protocol/exec.js";
import { codeOf } from "../util/errors.js";
import type { Channel } from "./channel.js";
import { ChannelLost } from "./channel-errors.js";
import { brokenReply, commandEnding, MAX_SMALL_REPLY_BYTES, parseReply } from "./replies.js";

export interface RawStreams {
  /** Frames of stdin. */
  input: Readable;
  /** Nothing more is read from the sandbox until this has resolved. */
  onOutput(kind: number, bytes: Buffer): Promise<void>;
  /** Ends the command. */
  signal: AbortSignal;
}

export async function runRaw(
  channel: Channel,
  request: RawCommandRequest,
  { input, onOutput, signal }: RawStreams,
): Promise<RawExecResult> {
  const body = new PassThrough();
  body.write(encodeFrame(FrameKind.opening, JSON.stringify(request)));
  input.pipe(body);
  const reply = await channel.request({ method: "POST", path: "/raw-command", body, signal });

  const frames = new FrameDecoder();
  const ending: Buffer[] = [];
  let endingBytes = 0;
  for await (const chunk of explained(reply)) {
    for (const [kind, piece] of frames.decode(chunk)) {
      if (kind === FrameKind.stdout || kind === FrameKind.stderr) {
        await onOutput(kind, piece);
        continue;
      }
      ending.push(piece);
      endingBytes += piece.length;
      if (kind !== FrameKind.ending || endingBytes > MAX_SMALL_REPLY_BYTES) throw brokenReply();
      if (!frames.isBetweenFrames) continue;
      const { outcome, durationMs, notes } = parseReply(ending, commandEnding);
      return { outcome, duration_ms: durationMs, notes };
    }
  }
  throw new ChannelLost("the reply was cut off");
}

/** The supervisor resets the stream when this server's pings have stopped. */
async function* explained(reply: Readable): AsyncGenerator<Buffer> {
  try {
    yield* reply;
  } catch (error) {
    if (codeOf(error) !== "ERR_HTTP2_STREAM_ERROR") throw error;
    throw errors.sandboxFailed(
      "it ended the command, because the server was suspended for over a minute. Run it again.",
    );
  }
}
