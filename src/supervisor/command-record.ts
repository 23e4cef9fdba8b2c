import { Readable } from "node:stream";
import type { CommandEnding, StreamName } from "../protocol/channel.js";
import { encodeFrame, FrameKind } from "../protocol/frames.js";

/** All that a command has said so far. It outlives the streams that read it. */
export class CommandRecord {
  bytes = 0;
  ended = false;
  cancelRequested = false;
  readonly cancelled: Promise<void>;
  private onCancel = () => {};
  private readonly frames: Buffer[] = [];
  private readonly readers = new Set<Readable>();

  constructor() {
    this.cancelled = new Promise((resolve) => {
      this.onCancel = resolve;
    });
  }

  cancel(): void {
    this.cancelRequested = true;
    this.onCancel();
  }

  write(stream: StreamName, text: string): void {
    this.append(encodeFrame(FrameKind[stream], text));
  }

  end(ending: CommandEnding): void {
    this.append(encodeFrame(FrameKind.ending, JSON.stringify(ending)));
    this.ended = true;
    for (const reader of this.readers) reader.push(null);
  }

  /** Reads from the start, and follows to the end. */
  read(): Readable {
    const reader = new Readable({ read() {} });
    for (const frame of this.frames) reader.push(frame);
    if (this.ended) reader.push(null);
    else this.readers.add(reader.on("close", () => this.readers.delete(reader)));
    return reader;
  }

  private append(frame: Buffer): void {
    this.frames.push(frame);
    this.bytes += frame.length;
    for (const reader of this.readers) reader.push(frame);
  }
}
