import { formatSize } from "../../protocol/common.js";
import { ShellyardError } from "../error.js";

/** Holds one copy out of a box to `maxBytes`, however many archives it takes. */
export class CopyLimit {
  private total = 0;
  /** A later archive writes over what an earlier one left at a path, so only the largest counts. */
  private readonly largest = new Map<string, number>();

  constructor(private readonly maxBytes = 8 * 2 ** 30) {}

  /** Returns the function that counts the next archive's bytes, and throws once the copy is too large. */
  nextArchive(): (path: string, bytes: number) => void {
    const counted = new Map<string, number>();
    return (path, more) => {
      const bytes = (counted.get(path) ?? 0) + more;
      counted.set(path, bytes);
      const growth = bytes - (this.largest.get(path) ?? 0);
      if (growth <= 0) return;
      this.largest.set(path, bytes);
      this.total += growth;
      if (this.total > this.maxBytes)
        throw new ShellyardError(
          `The copy is over ${formatSize(this.maxBytes)}. Copy less, or raise maxBytes.`,
          "too_large",
        );
    };
  }
}
