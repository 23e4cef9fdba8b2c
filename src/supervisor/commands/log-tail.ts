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

  toString(): string {
    if (this.written <= this.ring.length) return this.ring.toString("utf8", 0, this.written);
    const oldest = this.written % this.ring.length;
    return Buffer.concat([this.ring.subarray(oldest), this.ring.subarray(0, oldest)]).toString();
  }
}
