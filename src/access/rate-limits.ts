import { errors } from "../protocol/errors.js";
import type { RateStore } from "../store/rate-store.js";

const MINUTE_MS = 60_000;

type RateCounter = Pick<RateStore, "spend">;

/** Counts in memory, which is enough for a single server. */
function inMemoryCounter(): RateCounter {
  const restoredAt = new Map<string, number>();
  return {
    async spend(keyId, costMs, now, latest) {
      const next = Math.max(now, restoredAt.get(keyId) ?? 0) + costMs;
      if (next <= latest) restoredAt.set(keyId, next);
      return next;
    },
  };
}

/** Each key may spend a minute's requests at once, and regains them evenly. */
export class RateLimits {
  constructor(private readonly counter = inMemoryCounter()) {}

  async count(keyId: string, perMinute: number | undefined, now = Date.now()): Promise<void> {
    if (perMinute === undefined) return;
    // The extra half millisecond absorbs rounding when a minute does not divide evenly.
    const latest = now + MINUTE_MS + 0.5;
    const waitMs = (await this.counter.spend(keyId, MINUTE_MS / perMinute, now, latest)) - latest;
    if (waitMs > 0) throw errors.rateLimited(perMinute, Math.ceil(waitMs / 1000));
  }
}
