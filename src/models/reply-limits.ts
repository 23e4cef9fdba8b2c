import { type Reservation, RUNNING_WORK_WAIT_MS } from "../access/memory-budget.js";
import { formatSize } from "../protocol/common.js";
import type { Settings } from "../settings/schema.js";
import { responsiveNow } from "../util/event-loop.js";
import { withTimeout } from "../util/signals.js";
import { type UpstreamLabel, upstreamErrors } from "./upstream-errors.js";

export type ReplySettings = Pick<Settings, "upstream_timeout_ms" | "upstream_step_timeout_ms" | "max_reply_size">;

/** Keeping a piece of text costs memory of its own, so a flood of single letters counts too. */
const BYTES_PER_EVENT = 32;

/** Holds one answer of a model server to its limits on silence, time and size. */
export class ReplyLimits {
  private waitedMs = 0;
  private silentMs = 0;
  private contentBytes = 0;
  /** What has arrived of an event that has not ended yet. It is charged until then. */
  private partialBytes = 0;

  constructor(
    private readonly label: UpstreamLabel,
    private readonly settings: ReplySettings,
    private readonly memory: Reservation | undefined,
  ) {}

  /** The clocks run only during this wait, so a slow client is not taken for a slow model. */
  async wait<Result>(arrival: Promise<Result>): Promise<Result> {
    const { upstream_timeout_ms: maxSilentMs, upstream_step_timeout_ms: maxMs } = this.settings;
    const [untilSilent, untilLate] = [maxSilentMs - this.silentMs, maxMs - this.waitedMs];
    const toError = () =>
      untilSilent < untilLate
        ? upstreamErrors.silent(this.label, maxSilentMs)
        : upstreamErrors.tooSlow(this.label, maxMs);
    // `withTimeout` keeps reading this clock during the wait.
    const startedAt = responsiveNow();
    const result = await withTimeout(Math.max(0, Math.min(untilSilent, untilLate)), arrival, toError);
    const elapsedMs = responsiveNow() - startedAt;
    this.silentMs += elapsedMs;
    this.waitedMs += elapsedMs;
    if (this.silentMs > maxSilentMs || this.waitedMs > maxMs) throw toError();
    return result;
  }

  /** Yields a reply's body, within the limits on time. */
  async *arrivals({ body }: Pick<Response, "body">): AsyncGenerator<Uint8Array> {
    const reader = body?.getReader();
    try {
      while (reader) {
        const { value } = await this.wait(reader.read());
        if (!value) return;
        yield value;
      }
    } finally {
      await reader?.cancel().catch(() => {});
    }
  }

  /** Yields a body that is kept in memory, and so is also held to the limit on size. */
  async *read(reply: Pick<Response, "body">): AsyncGenerator<Uint8Array> {
    for await (const chunk of this.arrivals(reply)) {
      this.partialBytes += chunk.length;
      this.checkSize(this.partialBytes);
      await this.memory?.add(chunk.length, RUNNING_WORK_WAIT_MS);
      yield chunk;
    }
  }

  endSilence(): void {
    this.silentMs = 0;
  }

  /** Call it for each event, with the size of what it adds. A keep-alive adds nothing, and so does not end a silence. */
  async addEvent(size: number): Promise<void> {
    const bytes = size && size + BYTES_PER_EVENT;
    if (bytes > 0) this.endSilence();
    this.contentBytes += bytes;
    this.checkSize(this.contentBytes);
    await this.memory?.add(bytes - this.partialBytes, RUNNING_WORK_WAIT_MS);
    this.partialBytes = 0;
  }

  private checkSize(bytes: number): void {
    const max = this.settings.max_reply_size;
    if (bytes > max) throw upstreamErrors.tooLarge(this.label, formatSize(max));
  }
}
