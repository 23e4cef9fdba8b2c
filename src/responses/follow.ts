import { once } from "node:events";
import { type Reservation, RUNNING_WORK_WAIT_MS } from "../access/memory-budget.js";
import type { EventSink, StreamEvent } from "../protocol/responses/stream-events.js";
import type { EventStore } from "../store/event-store.js";
import type { Run } from "./run.js";

export interface Reader {
  sink: EventSink<StreamEvent>;
  signal: AbortSignal;
  memory: Reservation;
}

const isLast = ({ type }: StreamEvent): boolean => /^response\.(completed|incomplete|failed)$/.test(type);

/** Sends a background response's events after `after`, to the end. The reader sets the pace, and holds nothing up. */
export async function follow(
  store: EventStore,
  id: string,
  after: number,
  running: () => Run | undefined,
  { sink, signal, memory }: Reader,
): Promise<void> {
  sink.open?.();
  // Only one read is held at a time, so the reservation need only cover the largest.
  const reserve = (bytes: number) => memory.add(Math.max(0, bytes - memory.bytes), RUNNING_WORK_WAIT_MS);
  for (let seen = after; !signal.aborted; ) {
    const run = running();
    const reading = new AbortController();
    // Listening starts before the read, so that an event in between is not missed.
    const news =
      run && Promise.race([once(run.progress, "event", reading), once(signal, "abort", reading)]).catch(() => {});
    const unsaved = run?.record?.unsavedEvents.filter((event) => event.sequence_number > seen) ?? [];
    const events = unsaved[0]?.sequence_number === seen + 1 ? unsaved : await store.read(id, seen, reserve);

    if (events.length === 0) await news;
    reading.abort();
    for (const event of events) {
      sink.send(event);
      seen = event.sequence_number;
      if (isLast(event)) return;
    }
    if (events.length === 0 && !run) return;
    await sink.drained();
  }
}

/** Sends events at the reader's pace. */
export async function sendAll(events: StreamEvent[], sink: EventSink<StreamEvent>): Promise<void> {
  for (const event of events) {
    sink.send(event);
    await sink.drained();
  }
}
