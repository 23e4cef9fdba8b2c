import { setTimeout as sleep } from "node:timers/promises";
import type { Caller } from "../access/caller.js";
import type { LiveFeedNotice, OutputDelta } from "../protocol/live-feed.js";
import type { EventSink } from "../protocol/responses/stream-events.js";
import type { TurnRecord } from "../turn-log/record.js";
import type { Redactor } from "../turn-log/redactor.js";
import { SessionReader } from "../turn-log/session-reader.js";
import type { Containers } from "./containers.js";
import { LiveOutput } from "./live-output.js";

export type LiveFeedEvent = TurnRecord | LiveFeedNotice;

const POLL_MS = 250;
const MAX_EARLIER_RECORDS = 1000;
const MAX_EARLIER_BYTES = 8 << 20;

/** A container's part of the turn log, as it grows. Watching does not count as activity. */
export class LiveFeed {
  constructor(
    private readonly dataDir: string,
    private readonly containers: Containers,
    private readonly redactor: Redactor,
    private readonly isRevoked: (caller: Caller) => Promise<boolean>,
  ) {}

  /** Sends events until the container ends or the caller's key is revoked. */
  async follow(caller: Caller, id: string, sink: EventSink<LiveFeedEvent>, signal: AbortSignal): Promise<void> {
    const { tenant } = caller;
    const { activity } = this.containers;
    const { created_at: sinceMs } = await this.containers.findRow(tenant, id);
    const reader = new SessionReader(this.dataDir, { tenant, session: id, sinceMs });
    const live = new LiveOutput((text) => this.redactor.redact(text, tenant));
    const onOutput = (containerId: string, delta: OutputDelta) => containerId === id && live.add(delta);

    activity.on("output", onOutput);
    try {
      await sendEarlier(reader, live, sink);
      for (let isRunning = true; isRunning; ) {
        isRunning = await this.containers.isAlive(tenant, id);
        if (isRunning) await sleep(POLL_MS);
        if (signal.aborted || (await this.isRevoked(caller))) return;
        for await (const { record } of reader.read()) {
          live.learn(record);
          sink.send(record);
          await sink.drained();
        }
        for (const delta of live.take()) sink.send(delta);
        await sink.drained();
      }
      sink.send({ type: "container_ended" });
    } finally {
      activity.off("output", onOutput);
    }
  }
}

async function sendEarlier(reader: SessionReader, live: LiveOutput, sink: EventSink<LiveFeedEvent>): Promise<void> {
  const latest: { record: TurnRecord; bytes: number }[] = [];
  let [bytes, omitted] = [0, 0];
  sink.open?.();
  for await (const entry of reader.read()) {
    live.learn(entry.record);
    latest.push(entry);
    bytes += entry.bytes;
    for (; latest.length > MAX_EARLIER_RECORDS || (bytes > MAX_EARLIER_BYTES && latest.length > 1); omitted++)
      bytes -= latest.shift()?.bytes ?? 0;
  }
  for (const { record } of latest) sink.send(record);
  sink.send({ type: "caught_up", omitted });
}
