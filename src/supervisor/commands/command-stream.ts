import type { ServerHttp2Stream } from "node:http2";
import { encodeFrame, FrameDecoder, FrameKind } from "../../channel/frames.js";
import type { StreamedCommand } from "../../channel/messages.js";
import { type Commands, notRun } from "./commands.js";

/** Serves one command after another on a stream that stays open, which spares each the cost of a request. */
export function serveCommandStream(commands: Commands, stream: ServerHttp2Stream, onActivity: () => void): void {
  const frames = new FrameDecoder();
  const pieces: Buffer[] = [];
  if (!stream.destroyed) stream.respond({ ":status": 200 });
  stream.on("end", () => stream.end());
  stream.on("data", (chunk: Buffer) => {
    for (const [, piece] of frames.decode(chunk)) pieces.push(piece);
    // The server sends no frame before the last one has had its answer.
    if (pieces.length === 0 || !frames.isBetweenFrames) return;
    try {
      const { id, request }: StreamedCommand = JSON.parse(Buffer.concat(pieces.splice(0)).toString());
      commands.run(id, request).answer(stream, onActivity);
    } catch (error) {
      stream.write(encodeFrame(FrameKind.ending, JSON.stringify(notRun(error as Error))));
    }
  });
}
