import { setImmediate as nextTurn } from "node:timers/promises";

/** One pass over this much data, such as parsing or storing it, takes long enough for other requests to notice. */
const LARGE_BYTES = 4 << 20;

/** Call it between two passes over the same data, so that other requests wait for one pass and not for all. */
export async function yieldIfLarge(bytes: number): Promise<void> {
  if (bytes <= LARGE_BYTES) return;
  // After a pass that I/O began, the first turn comes before any timer has fired or any socket has been read.
  await nextTurn();
  await nextTurn();
}

/** Whoever measures with `responsiveNow` must read it at least this often. */
export const READ_EVERY_MS = 250;

let lastReadAt = performance.now();
let responsiveMs = 0;

/**
 * A clock in milliseconds that all but stops while the event loop is blocked. No answer can be noticed then, so that
 * time must not count against whoever owes one.
 */
export function responsiveNow(): number {
  const now = performance.now();
  responsiveMs += Math.min(now - lastReadAt, 2 * READ_EVERY_MS);
  lastReadAt = now;
  return responsiveMs;
}
