import { formatSize } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";

const MAX_EVENT_BYTES = 32 << 20;
const NEWLINE = 0x0a;

/** Splits the output of a cell into its events, one on each line, and refuses one that is too large. */
export class Lines {
  private pieces: Buffer[] = [];
  private bytes = 0;

  /** Yields the pieces of each line that these bytes end. */
  *split(bytes: Buffer): Generator<Buffer[]> {
    for (let start = 0; start < bytes.length; ) {
      const end = bytes.indexOf(NEWLINE, start) + 1;
      const piece = bytes.subarray(start, end || undefined);
      this.pieces.push(piece);
      this.bytes += piece.length;
      if (this.bytes > MAX_EVENT_BYTES) throw errors.tooLarge("One result of the code", formatSize(MAX_EVENT_BYTES));
      if (end === 0) return;
      yield this.pieces;
      [this.pieces, this.bytes, start] = [[], 0, end];
    }
  }
}
