import type { Readable } from "node:stream";

/** All of a stream or, if it has more than `maxBytes`, its start. The rest then waits to be read. */
export function readStart(stream: Readable, maxBytes = Number.POSITIVE_INFINITY): Promise<Buffer> {
  return new Promise((resolve) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    const done = () => resolve(Buffer.concat(chunks.splice(0)));
    const onData = (chunk: Buffer) => {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes <= maxBytes) return;
      stream.pause().off("data", onData);
      done();
    };
    stream.on("data", onData).on("end", done).on("close", done);
  });
}
