import { setImmediate as nextTurn } from "node:timers/promises";

/** One pass over this much data, such as parsing or storing it, takes long enough for other requests to notice. */
export const LARGE_BYTES = 4 << 20;

/** Lets due timers fire and sockets be read. Call it between two long passes, so that they do not block as one. */
export async function letOthersRun(): Promise<void> {
  // Inside an I/O callback, the first turn comes before timers and sockets are checked, so two are needed.
  await nextTurn();
  await nextTurn();
}

/** Whoever measures with `responsiveNow` must read it at least this often. */
export const READ_EVERY_MS = 250;
const MAX_COUNTED_BLOCK_MS = 2 * READ_EVERY_MS;

let lastReadAt = performance.now();
let responsiveMs = 0;

/**
 * A clock in milliseconds, on which a blocked event loop counts for half a second at most. No answer can be noticed
 * during a block, so its length must not count against whoever owes one.
 */
export function responsiveNow(): number {
  const now = performance.now();
  responsiveMs += Math.min(now - lastReadAt, MAX_COUNTED_BLOCK_MS);
  lastReadAt = now;
  return responsiveMs;
}
