import type { StreamName } from "../../channel/messages.js";
import { MAX_READ_BYTES, MAX_READ_PIECES } from "../../channel/processes.js";

const STREAMS = ["stdout", "stderr"] as const;
const MAX_CONTINUATION_BYTES = 3;

const isContinuation = (byte: number): boolean => byte >> 6 === 0b10;

/** The length of the UTF-8 sequence that a byte begins. */
const sequenceLength = (byte: number): number => (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : byte >= 0xc0 ? 2 : 1);

export interface Piece {
  stream: StreamName;
  bytes: Buffer;
}

/** The last output of a process, by offset. Both streams share it, so that their order is kept. */
export class OutputBuffer {
  private readonly bytes: Buffer;
  /** The index in `STREAMS` of each byte's stream. A list of pieces would grow with the number of writes. */
  private readonly streams: Buffer;

  constructor(
    readonly capacity: number,
    public end = 0,
  ) {
    this.bytes = Buffer.allocUnsafeSlow(capacity);
    this.streams = Buffer.allocUnsafeSlow(capacity);
  }

  get start(): number {
    return Math.max(0, this.end - this.capacity);
  }

  write(stream: StreamName, bytes: Buffer): void {
    for (let done = 0; done < bytes.length; ) {
      const at = this.end % this.capacity;
      const copied = bytes.copy(this.bytes, at, done);
      this.streams.fill(STREAMS.indexOf(stream), at, at + copied);
      done += copied;
      this.end += copied;
    }
  }

  /**
   * Reads from an offset, or from the oldest byte that is kept. With `wholeCharacters`, a character that more output
   * would complete is left for the next read, unless `isFinal` says that none will come.
   */
  read(after: number, { wholeCharacters = false, isFinal = false } = {}): { start: number; pieces: Piece[] } {
    let start = Math.min(Math.max(after, this.start), this.end);
    if (wholeCharacters && start > after) start = this.skipRestOfCharacter(start);

    let end = start;
    const limit = Math.min(this.end, start + MAX_READ_BYTES);
    for (let count = 0; end < limit && count < MAX_READ_PIECES; count++) end = this.endOfPiece(end, limit);
    if (wholeCharacters && !(isFinal && end === this.end)) end = this.beforeCutCharacter(start, end);

    const pieces: Piece[] = [];
    for (let from = start, to = start; from < end; from = to) {
      to = this.endOfPiece(from, end);
      const at = from % this.capacity;
      pieces.push({ stream: this.streams[at] ? "stderr" : "stdout", bytes: this.bytes.subarray(at, at + to - from) });
    }
    return { start, pieces };
  }

  /** A piece ends where the stream changes, or the ring does. */
  private endOfPiece(from: number, limit: number): number {
    const at = from % this.capacity;
    const rest = this.streams.subarray(at, at + limit - from);
    const change = rest.indexOf(rest[0] ? 0 : 1);
    return from + (change < 0 ? rest.length : change);
  }

  private skipRestOfCharacter(start: number): number {
    const limit = Math.min(this.end, start + MAX_CONTINUATION_BYTES);
    let offset = start;
    while (offset < limit && isContinuation(this.byteAt(offset))) offset++;
    return offset;
  }

  private beforeCutCharacter(start: number, end: number): number {
    for (let offset = end - 1; offset >= Math.max(start, end - MAX_CONTINUATION_BYTES); offset--) {
      const byte = this.byteAt(offset);
      if (!isContinuation(byte)) return offset + sequenceLength(byte) > end ? offset : end;
    }
    return end;
  }

  private byteAt(offset: number): number {
    return this.bytes.readUInt8(offset % this.capacity);
  }
}
