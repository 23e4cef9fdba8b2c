/** Docker's stream format: a kind byte, three zero bytes, a 32-bit length, then the payload. */

/** A request's `opening` and an answer's `ending` hold JSON. */
export const FrameKind = { stdin: 0, stdout: 1, stderr: 2, ending: 3, opening: 3 } as const;

export const FRAMES_TYPE = "application/vnd.shellyard.frames";

const HEADER_LENGTH = 8;

export function frameHeader(kind: number, length: number): Buffer {
  const header = Buffer.allocUnsafe(HEADER_LENGTH);
  header.writeUInt32LE(kind, 0);
  header.writeUInt32BE(length, 4);
  return header;
}

export function encodeFrame(kind: number, payload: Buffer | string): Buffer {
  const length = Buffer.byteLength(payload);
  const frame = Buffer.allocUnsafe(HEADER_LENGTH + length);
  frame.writeUInt32LE(kind, 0);
  frame.writeUInt32BE(length, 4);
  if (typeof payload === "string") frame.write(payload, HEADER_LENGTH);
  else payload.copy(frame, HEADER_LENGTH);
  return frame;
}

/** Hands payloads on piece by piece as they arrive, so a frame's declared length costs no memory. */
export class FrameDecoder {
  private readonly header = Buffer.alloc(HEADER_LENGTH);
  private headerFilled = 0;
  private payloadLeft = 0;

  /** Whether the input so far ends exactly at the end of a frame. */
  get isBetweenFrames(): boolean {
    return this.payloadLeft === 0 && this.headerFilled === 0;
  }

  *decode(chunk: Buffer): Generator<[kind: number, piece: Buffer]> {
    let offset = 0;
    while (offset < chunk.length) {
      if (this.payloadLeft > 0) {
        const piece = chunk.subarray(offset, offset + this.payloadLeft);
        this.payloadLeft -= piece.length;
        offset += piece.length;
        yield [this.header.readUInt8(0), piece];
        continue;
      }
      const copied = chunk.copy(this.header, this.headerFilled, offset);
      offset += copied;
      this.headerFilled = (this.headerFilled + copied) % HEADER_LENGTH;
      if (this.headerFilled === 0) this.payloadLeft = this.header.readUInt32BE(4);
    }
  }
}
