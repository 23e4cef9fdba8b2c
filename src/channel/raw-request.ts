import type { Readable } from "node:stream";
import { FrameDecoder, FrameKind } from "./frames.js";

export class BadFrames extends Error {}

/** Splits the body of a raw exec, which has the same form on the wire and on the channel. */
export async function readRawRequest(
  body: Readable,
  maxOpeningBytes = Number.POSITIVE_INFINITY,
): Promise<{ opening: Buffer; stdin: AsyncIterable<Buffer> }> {
  const parts = readParts(body, maxOpeningBytes);
  const first = await parts.next();
  if (first.done) throw new BadFrames("The body is empty. Begin it with a frame of kind 3 that holds the command.");
  return { opening: first.value, stdin: parts };
}

/** Yields the whole opening frame, and then each piece of stdin. */
async function* readParts(body: Readable, maxOpeningBytes: number): AsyncGenerator<Buffer> {
  const frames = new FrameDecoder();
  let opening: Buffer[] | undefined = [];
  let openingBytes = 0;
  for await (const chunk of body.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    for (const [kind, piece] of frames.decode(chunk)) {
      if (kind !== (opening ? FrameKind.opening : FrameKind.stdin))
        throw new BadFrames(`A frame of kind ${kind} is out of place. Send one of kind 3, then only kind 0.`);
      if (!opening) {
        yield piece;
        continue;
      }
      opening.push(piece);
      openingBytes += piece.length;
      if (openingBytes > maxOpeningBytes)
        throw new BadFrames(`The first frame is over the limit of ${maxOpeningBytes} bytes. Send data as stdin.`);
      if (!frames.isBetweenFrames) continue;
      yield Buffer.concat(opening);
      opening = undefined;
    }
  }
  if (!frames.isBetweenFrames || ("aborted" in body && body.aborted))
    throw new BadFrames("The body was cut off inside a frame. Send as many bytes as each header declares.");
}
