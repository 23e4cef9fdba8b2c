import { randomBytes } from "node:crypto";
import { appendFileSync, mkdirSync, statfsSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { errors } from "../../protocol/errors.js";

const MAX_BYTES = 16 << 20;
const MAX_SHARE_OF_DISK = 1 / 8;
/** The reserve is given up a slice at a time, because another program that fills the disk takes whatever is freed. */
const SLICES = 4;

/**
 * Keeps some of the data disk in a file. Deleting and starting both write to the database, so on a full disk they take
 * their room from that file. Nothing new is stored until it is whole again.
 */
export class DiskReserve {
  private readonly file: string;
  private readonly sliceBytes: number;
  private wasWhole = false;

  constructor(private readonly dataDir: string) {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    const { blocks, bsize } = statfsSync(dataDir);
    this.file = join(dataDir, "reserve");
    this.sliceBytes = Math.floor(Math.min(MAX_BYTES, blocks * bsize * MAX_SHARE_OF_DISK) / SLICES);
  }

  /** Whether the disk has room for new data right now. */
  get hasRoom(): boolean {
    return this.refill() && this.freeBytes >= this.sliceBytes;
  }

  /** Call it before storing something new. It costs nothing while the reserve is whole. */
  assertWhole(): void {
    if (!this.wasWhole && !this.refill()) throw errors.storageFull();
  }

  /** Call it before a write that must succeed on a full disk. */
  makeRoom(): void {
    if (this.freeBytes >= this.sliceBytes / 2 || this.heldBytes === 0) return;
    truncateSync(this.file, Math.max(0, this.heldBytes - this.sliceBytes));
    this.wasWhole = false;
  }

  /** Makes the reserve whole if the disk has room for that and a little more. Returns whether it is whole. */
  refill(): boolean {
    const missing = SLICES * this.sliceBytes - this.heldBytes;
    const fits = missing > 0 && this.freeBytes >= missing + this.sliceBytes;
    // Random bytes take their full size on a file system that compresses.
    if (fits) appendFileSync(this.file, randomBytes(missing), { mode: 0o600 });
    this.wasWhole = missing <= 0 || fits;
    return this.wasWhole;
  }

  private get heldBytes(): number {
    return statSync(this.file, { throwIfNoEntry: false })?.size ?? 0;
  }

  private get freeBytes(): number {
    const { bavail, bfree, bsize } = statfsSync(this.dataDir);
    // Root may also use the blocks that the file system keeps from other users.
    return (process.getuid?.() === 0 ? bfree : bavail) * bsize;
  }
}
