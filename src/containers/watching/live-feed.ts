import { setTimeout as sleep } from "node:timers/promises";
import type { Caller } from "../../access/caller.js";
import type { Keys } from "../../access/keys.js";
import type { EventSink } from "../../protocol/responses/stream-events.js";
import type { LiveFeedNotice, OutputDelta } from "../../protocol/watching.js";
import type { Store } from "../../store/store.js";
import type { TurnRecord } from "../../turn-log/record.js";
import type { Redactor } from "../../turn-log/redactor.js";
import { SessionReader } from "../../turn-log/session-reader.js";
import type { Containers } from "../containers.js";
import { LiveOutput } from "./live-output.js";
import { findSummary } from "./summaries.js";

export type LiveFeedEvent = TurnRecord | LiveFeedNotice;

const POLL_MS = 250;
const POLLS_PER_TAIL = 4;
const MAX_EARLIER_RECORDS = 1000;
const MAX_EARLIER_BYTES = 8 << 20;

interface Deps {
  dataDir: string;
  store: Store;
  containers: Containers;
  redactor: Redactor;
  keys: Keys;
}

/** A container's part of the turn log, as it grows. Watching does not count as activity. */
export class LiveFeed {
  constructor(private readonly deps: Deps) {}

  /** Sends events until the container ends or the caller's key is revoked. */
  async follow(caller: Caller, id: string, sink: EventSink<LiveFeedEvent>, signal: AbortSignal): Promise<void> {
    const { dataDir, store, containers, redactor, keys } = this.deps;
    const { tenant } = caller;
    const { activity, owned } = containers;
    const container = await findSummary(store, tenant, id);
    const reader = new SessionReader(dataDir, { tenant, session: id, sinceMs: 1000 * container.created_at });
    const live = new LiveOutput((text) => redactor.redact(text, tenant));
    const onOutput = (containerId: string, delta: OutputDelta) => containerId === id && live.add(delta);

    const runningOutputs = () => owned.peek(tenant, id)?.calls.outputs ?? [];
    for (const { delta } of runningOutputs()) live.add(delta);
    activity.on("output", onOutput);
    try {
      sink.send({ type: "caught_up", omitted: await sendEarlier(reader, live, sink), container });
      for (let isRunning = true, polls = 0; isRunning; polls++) {
        // Until its ending is stored, nothing could say why it ended.
        isRunning = (await containers.isAlive(tenant, id)) || owned.hasEnded(id);
        await sleep(POLL_MS);
        if (signal.aborted || !(await keys.callerBy("id", caller.keyId))) return;
        for await (const { record } of reader.read()) {
          live.learn(record);
          sink.send(record);
          await sink.drained();
        }
        for (const delta of live.take()) sink.send(delta);
        if (polls % POLLS_PER_TAIL === 0) for await (const tail of live.takeTails(runningOutputs())) sink.send(tail);
        await sink.drained();
      }
      sink.send({ type: "container_ended", container: await findSummary(store, tenant, id).catch(() => container) });
    } finally {
      activity.off("output", onOutput);
    }
  }
}

/** Resolves with the number of records that it left out. */
async function sendEarlier(reader: SessionReader, live: LiveOutput, sink: EventSink<LiveFeedEvent>): Promise<number> {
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
  return omitted;
}
