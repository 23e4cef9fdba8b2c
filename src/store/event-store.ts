import type { StreamEvent } from "../protocol/responses/stream-events.js";
import { type BeforeRead, BODY_BYTES } from "./item-store.js";
import type { Database, EventRow } from "./tables.js";

/** The most that the column holds on PostgreSQL, which refuses to compare it with more. */
const LAST_SEQUENCE_NUMBER = 2 ** 31 - 1;
const EVENTS_AT_ONCE = 200;
const BYTES_AT_ONCE = 1 << 20;

/** The stream events of background responses, for clients that join late or reconnect. */
export class EventStore {
  constructor(private readonly db: Database) {}

  async add(responseId: string, events: StreamEvent[]): Promise<void> {
    const rows: EventRow[] = [];
    let length = 0;
    for (const event of events) {
      const body = JSON.stringify(event);
      rows.push({ response_id: responseId, sequence_number: event.sequence_number, body });
      length += body.length;
      // The events that close an item each repeat its text, so they are not all held as JSON at once.
      if (length < BYTES_AT_ONCE && rows.length < EVENTS_AT_ONCE && event !== events.at(-1)) continue;
      length = 0;
      await this.db
        .insertInto("events")
        .values(rows.splice(0))
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
  }

  /** Resolves with the next few events, and with at least one if there is any. */
  async read(responseId: string, after: number, beforeRead?: BeforeRead): Promise<StreamEvent[]> {
    const next = this.ofResponse(responseId)
      .where("sequence_number", ">", Math.min(after, LAST_SEQUENCE_NUMBER))
      .orderBy("sequence_number");
    let [count, total] = [0, 0];
    for (const { bytes } of await next.select(BODY_BYTES.as("bytes")).limit(EVENTS_AT_ONCE).execute()) {
      if (total >= BYTES_AT_ONCE) break;
      count++;
      total += bytes;
    }
    if (count === 0) return [];
    await beforeRead?.(total);
    return (await next.select("body").limit(count).execute()).map(({ body }) => JSON.parse(body));
  }

  async lastSequenceNumber(responseId: string): Promise<number> {
    const newest = this.ofResponse(responseId).select("sequence_number").orderBy("sequence_number", "desc").limit(1);
    return (await newest.executeTakeFirst())?.sequence_number ?? 0;
  }

  private ofResponse(responseId: string) {
    return this.db.selectFrom("events").where("response_id", "=", responseId);
  }
}
