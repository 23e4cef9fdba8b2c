import type { ServerHttp2Stream } from "node:http2";
import { PassThrough, type Readable } from "node:stream";
import { encodeFrame, FrameKind } from "../../channel/frames.js";
import type { RawCommandRequest, SupervisorConfig } from "../../channel/messages.js";
import { readRawRequest } from "../../channel/raw-request.js";
import { waitForDrain } from "../../util/streams.js";
import type { Commands } from "./commands.js";
import { FrameGatherer } from "./frame-gatherer.js";

const BUFFERED_BYTES = 1 << 18;

/** Runs a command for as long as its stream lasts, with its input and output at the pace of their readers. */
export async function runRaw(
  config: SupervisorConfig,
  commands: Commands,
  stream: ServerHttp2Stream,
): Promise<Readable> {
  const { opening, stdin } = await readRawRequest(stream);
  const request: RawCommandRequest = JSON.parse(opening.toString());
  const answer = new PassThrough({ highWaterMark: 2 * BUFFERED_BYTES });
  const frames = new FrameGatherer(BUFFERED_BYTES, (frame) => answer.destroyed || answer.write(frame));
  let room: Promise<void> | undefined;

  const cancel: () => void = commands.runUnrecorded(
    { ...request, stdin: (pipe) => void pipe.feed(stdin).catch(() => cancel()) },
    (name, bytes) => {
      frames.add(FrameKind[name], bytes);
      if (answer.destroyed || !answer.writableNeedDrain) return undefined;
      room ??= waitForDrain(answer).then(() => {
        room = undefined;
      });
      return room;
    },
    (ending) => {
      frames.flush();
      answer.end(encodeFrame(FrameKind.ending, JSON.stringify(ending)));
    },
  );

  // Stdio stays open when a server dies. A live server pings while it waits, so missing pings end the command.
  const { session } = stream;
  const silence = setTimeout(() => stream.destroy(new Error("the server is gone")), config.lingerMs);
  const onPing = () => silence.refresh();
  const onClose = () => {
    clearTimeout(silence);
    session?.off("ping", onPing);
    answer.destroy();
    cancel();
  };
  session?.setMaxListeners(0).on("ping", onPing);
  if (stream.destroyed) onClose();
  else stream.on("close", onClose);
  return answer;
}
