import type { Duplex, Readable, Writable } from "node:stream";

/** Resolves when the sink can take more, or has gone. */
export function waitForDrain(sink: Writable): Promise<void> {
  if (sink.destroyed || !sink.writableNeedDrain) return Promise.resolve();
  return new Promise((resolve) => {
    const done = () => {
      sink.off("drain", done).off("close", done);
      resolve();
    };
    sink.on("drain", done).on("close", done);
  });
}

/** Copies at the sink's pace, and leaves it open. Once it has gone the rest is dropped, so the sender never stalls. */
export async function copyWithBackpressure(source: AsyncIterable<Buffer>, sink: Writable): Promise<void> {
  for await (const chunk of source) if (!sink.destroyed && !sink.write(chunk)) await waitForDrain(sink);
}

/**
 * Hands on, as one buffer, all that a stream gives in one turn of the event loop. HTTP/2 gives 16 KB at a time, and
 * each piece has a cost at every later step. Returning false pauses the stream. All is handed on before its `end`.
 */
export function onBatches(source: Readable, onBatch: (bytes: Buffer) => boolean): void {
  const pieces: Buffer[] = [];
  const flush = () => {
    if (pieces.length > 0 && !onBatch(Buffer.concat(pieces.splice(0)))) source.pause();
  };
  source.on("data", (piece: Buffer) => pieces.push(piece) === 1 && setImmediate(flush));
  source.prependListener("end", flush).resume();
}

/** Like `pipe`, but all that the source gives in one turn of the event loop goes out in one write, with no copy. */
export function pipeInBatches(source: Readable, sink: Writable): void {
  const flush = () => {
    sink.uncork();
    if (sink.writableNeedDrain) source.pause();
  };
  source.on("data", (piece: Buffer) => {
    if (!sink.writable) return void source.pause();
    if (!sink.writableCorked) {
      sink.cork();
      setImmediate(flush);
    }
    sink.write(piece);
  });
  sink.on("drain", () => source.resume());
  source.on("end", () => sink.end()).resume();
}

/** Joins two connections. Each direction ends by itself, and a failure of either side ends both. */
export function splice(a: Duplex, b: Duplex): void {
  for (const [from, to] of [
    [a, b],
    [b, a],
  ] as const) {
    const onClose = () => {
      if (from.readableEnded && !to.writableFinished) to.once("finish", () => cut(to));
      else cut(to);
    };
    from.on("error", () => {}).pipe(to);
    if (from.destroyed) onClose();
    else from.on("close", onClose);
  }
}

/** Destroys a connection that has not ended both ways, so that its other end learns that nobody is reading. */
function cut(connection: Duplex): void {
  if (!connection.readableEnded || !connection.writableFinished) connection.destroy(new Error("the other side closed"));
}
