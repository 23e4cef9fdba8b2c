import { once } from "node:events";
import type { EventSink, StreamEvent } from "../protocol/stream-events.js";
import type { ResponseStore } from "../store/response-store.js";
import type { Run } from "./run.js";

const EVENTS_PER_READ = 200;

const isLast = ({ type }: StreamEvent): boolean => /^response\.(completed|incomplete|failed)$/.test(type);

/** Sends a background response's events after `after`, to the end. The reader sets the pace, and holds nothing up. */
export async function follow(
  store: ResponseStore,
  id: string,
  after: number,
  running: () => Run | undefined,
  sink: EventSink<StreamEvent>,
  signal: AbortSignal,
): Promise<void> {
  sink.open?.();
  for (let seen = after; !signal.aborted; ) {
    const run = running();
    const reading = new AbortController();
    // Listening starts before the read, so that an event in between is not missed.
    const news =
      run && Promise.race([once(run.progress, "event", reading), once(signal, "abort", reading)]).catch(() => {});
    const unsaved = run?.record?.unsavedEvents.filter((event) => event.sequence_number > seen) ?? [];
    const events = unsaved[0]?.sequence_number === seen + 1 ? unsaved : await store.events(id, seen, EVENTS_PER_READ);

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
