import { Readable } from "node:stream";
import { formatSize } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";

const BLOCK = 512;
const END_MARKER_BYTES = 2 * BLOCK;
const MAX_PADDING_BYTES = 1 << 20;

/**
 * Passes a tar on, and fails if it is none or is cut off, which `tar` misses between two entries. The end marker is
 * held back until the source has ended well, so no reader takes a failed transfer for a whole one.
 */
export const wholeTar = (source: AsyncIterable<Buffer>, maxBytes = Number.POSITIVE_INFINITY): Readable =>
  Readable.from(walk(source, maxBytes), { objectMode: false });

async function* walk(source: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Buffer> {
  let total = 0;
  let held: Buffer = Buffer.alloc(0);
  /** Where in the stream the next header is, or the end marker. */
  let next = 0;
  let hasEnded = false;

  for await (const chunk of source) {
    const start = total - held.length;
    total += chunk.length;
    if (total > maxBytes) throw errors.tooLarge("The archive", formatSize(maxBytes), "max_disk");
    if (hasEnded) continue;
    const bytes = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
    while (!hasEnded && next + BLOCK <= total) {
      const header = bytes.subarray(next - start, next - start + BLOCK);
      hasEnded = header.every((byte) => byte === 0);
      if (!hasEnded) next += BLOCK + Math.ceil(contentSize(header) / BLOCK) * BLOCK;
    }
    held = bytes.subarray(next - start);
    if (next > start) yield bytes.subarray(0, next - start);
  }
  if (!hasEnded) throw errors.invalid(null, "The archive is cut off, or is not a tar. Send a whole, uncompressed one.");
  yield Buffer.alloc(Math.min(Math.max(total - next, END_MARKER_BYTES), MAX_PADDING_BYTES));
}

function contentSize(header: Buffer): number {
  const octal = (from: number, to: number) => Number.parseInt(header.toString("latin1", from, to), 8);
  const checksum = header.reduce((sum, byte, at) => sum + (at >= 148 && at < 156 ? 32 : byte), 0);
  // A size that is too large for its digits is marked, and binary.
  const size = header[124] === 0x80 ? header.readUIntBE(130, 6) : octal(124, 136) || 0;
  if (checksum !== octal(148, 156) || size < 0)
    throw errors.invalid(null, "The archive is not a tar, or is damaged. Send a whole, uncompressed one.");
  return size;
}
