import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { ServiceLogs } from "../../protocol/service.js";

const POLL_EVERY_MS = 200;

/**
 * Streams a service's logs from their start. The stream ends when the service has, or when `isLast` says so, and only
 * after it has given all that was written until then.
 */
export const followLogs = (read: (after: number) => Promise<ServiceLogs>, isLast: () => boolean): Readable =>
  Readable.from(poll(read, isLast), { objectMode: false });

async function* poll(read: (after: number) => Promise<ServiceLogs>, isLast: () => boolean): AsyncGenerator<Buffer> {
  for (let after = 0; ; ) {
    const wasLast = isLast();
    const { base64, next, dropped, running } = await read(after);
    if (dropped > 0) yield Buffer.from(`\n[shellyard] ${dropped} bytes of these logs were no longer kept.\n`);
    if (base64) yield Buffer.from(base64, "base64");
    if (!running || wasLast) return;
    if (next === after) await sleep(POLL_EVERY_MS);
    after = next;
  }
}
