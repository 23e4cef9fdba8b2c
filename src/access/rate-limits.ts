import { errors } from "../protocol/errors.js";

const MINUTE_MS = 60_000;

/** Each key may spend a minute's requests at once, and regains them evenly. */
export class RateLimits {
  /** When each key's allowance will be whole again. */
  private readonly restoredAt = new Map<string, number>();

  count(keyId: string, perMinute: number | undefined, now = Date.now()): void {
    if (perMinute === undefined) return;
    const restoredAt = Math.max(now, this.restoredAt.get(keyId) ?? 0) + MINUTE_MS / perMinute;
    const waitMs = Math.round(restoredAt - now - MINUTE_MS);
    if (waitMs > 0) throw errors.rateLimited(perMinute, Math.ceil(waitMs / 1000));
    this.restoredAt.set(keyId, restoredAt);
  }
}
