/** Finds a marker and the fixed-length field behind it in a stream, however the stream is cut into chunks. */
export class MarkerScanner {
  private carried: Buffer = Buffer.alloc(0);

  constructor(
    private readonly marker: Buffer,
    private readonly fieldLength: number,
  ) {}

  /** If there are several markers, only the last counts: the earlier ones belong to abandoned connections. */
  scan(chunk: Buffer): { field: Buffer; rest: Buffer } | undefined {
    const data = this.carried.length > 0 ? Buffer.concat([this.carried, chunk]) : chunk;
    const start = data.lastIndexOf(this.marker);
    const end = start + this.marker.length + this.fieldLength;
    const found = start >= 0 && end <= data.length;
    this.carried = start >= 0 && !found ? data.subarray(start) : this.partialMarker(found ? data.subarray(end) : data);
    return found ? { field: data.subarray(end - this.fieldLength, end), rest: data.subarray(end) } : undefined;
  }

  private partialMarker(data: Buffer): Buffer {
    const tail = data.subarray(-this.marker.length);
    const candidate = tail.subarray(Math.max(0, tail.lastIndexOf(this.marker.readUInt8(0))));
    return this.marker.subarray(0, candidate.length).equals(candidate) ? candidate : Buffer.alloc(0);
  }
}
