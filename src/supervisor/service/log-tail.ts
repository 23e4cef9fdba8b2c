/** The last bytes of a log, in a fixed amount of memory. */
export class LogTail {
  private readonly ring: Buffer;
  private written = 0;

  constructor(bytes: number) {
    this.ring = Buffer.allocUnsafeSlow(bytes);
  }

  write(bytes: Buffer): void {
    for (let offset = 0; offset < bytes.length; ) {
      const copied = bytes.copy(this.ring, this.written % this.ring.length, offset);
      offset += copied;
      this.written += copied;
    }
  }

  /** Returns what is still kept of the bytes from an offset on, and the offset at which that starts. */
  read(after = 0): { start: number; bytes: Buffer } {
    const start = Math.min(this.written, Math.max(after, this.written - this.ring.length));
    const oldest = start % this.ring.length;
    const pieces = [this.ring.subarray(oldest), this.ring.subarray(0, oldest)];
    return { start, bytes: Buffer.concat(pieces, this.written - start) };
  }

  toString(): string {
    return this.read().bytes.toString();
  }
}
