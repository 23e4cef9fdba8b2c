import { StringDecoder } from "node:string_decoder";
import type { OutputBatch, Processes } from "../../commands/processes/processes.js";
import type { EventStream } from "../../http/event-stream.js";
import { toApiError } from "../../protocol/errors.js";
import { MAX_WAIT_MS, type ProcessEvent, type ProcessOutput } from "../../protocol/processes.js";

/** A process's output as text. Its offsets count bytes. */

export async function readText(
  processes: Processes,
  id: string,
  after: number,
  waitMs: number,
): Promise<ProcessOutput> {
  const batch = await processes.read(id, { after, waitMs, wholeCharacters: true });
  return {
    text: [...decode(batch)].map(({ text }) => text).join(""),
    next: batch.next,
    dropped: Math.max(0, batch.start - after),
    // A reader that stops at "ended" must have all of the output by then.
    status: batch.isLast ? "ended" : "running",
    outcome: batch.isLast ? batch.process.outcome : null,
  };
}

export async function streamText(
  processes: Processes,
  id: string,
  from: number,
  events: EventStream<ProcessEvent>,
): Promise<undefined> {
  try {
    for (let after = from; ; ) {
      // The first read does not wait, so that the answer begins at once.
      const batch = await processes.read(id, { after, waitMs: events.isOpen ? MAX_WAIT_MS : 0, wholeCharacters: true });
      events.open();
      let dropped = Math.max(0, batch.start - after);
      if (dropped > 0 && batch.pieces.length === 0)
        events.send({ type: "process.output.delta", delta: {}, next: batch.next, dropped });
      for (const { stream, text, next } of decode(batch)) {
        events.send({ type: "process.output.delta", delta: { [stream]: text }, next, dropped });
        dropped = 0;
      }
      if (batch.isLast) return void events.send({ type: "process.ended", process: batch.process });
      after = batch.next;
      await events.drained();
    }
  } catch (error) {
    if (events.isOpen) events.send({ type: "error", error: toApiError(error).body });
    throw error;
  } finally {
    if (events.isOpen) events.end();
  }
}

/** Each stream has a decoder of its own, since a piece of one can come in the middle of the other's character. */
function* decode({ start, pieces }: OutputBatch) {
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  const lastPieces = Object.fromEntries(pieces.map((piece) => [piece.stream, piece]));
  let next = start;
  for (const piece of pieces) {
    const { stream, bytes } = piece;
    next += bytes.length;
    yield { stream, next, text: decoders[stream][lastPieces[stream] === piece ? "end" : "write"](bytes) };
  }
}
