import type { ServerHttp2Stream } from "node:http2";
import { encodeFrame, FrameKind } from "../../channel/frames.js";
import type { CommandEnding, StreamName } from "../../channel/messages.js";

/** Each write wakes up to three processes on its way out, so a quick command's whole answer is gathered into one. */
const GATHER_MS = 10;

/** All that a command has said so far. It outlives the streams that read it. */
export class CommandRecord {
  bytes = 0;
  ended = false;
  cancelRequested = false;
  readonly cancelled: Promise<void>;
  /** Resolves when all that was last written to a reader has gone out, or the reader has gone. */
  sent: Promise<unknown> = Promise.resolve();
  private onCancel = () => {};
  private readonly frames: Buffer[] = [];
  /** Each reader, with the number of frames that it has been sent. */
  private readonly readers = new Map<ServerHttp2Stream, { frameCount: number; onEnd(): void }>();
  private gathering: NodeJS.Timeout | undefined;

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
    this.gathering ??= setTimeout(() => this.flush(), GATHER_MS);
  }

  end(ending: CommandEnding): void {
    this.append(encodeFrame(FrameKind.ending, JSON.stringify(ending)));
    this.ended = true;
    this.flush();
  }

  /** Sends the reader all output so far, and then the rest as it comes. */
  answer(reader: ServerHttp2Stream, onEnd: () => void = () => reader.end()): void {
    this.readers.set(reader, { frameCount: 0, onEnd });
    if (this.frames.length > 0) this.flush();
  }

  private append(frame: Buffer): void {
    this.frames.push(frame);
    this.bytes += frame.length;
  }

  private flush(): void {
    clearTimeout(this.gathering);
    this.gathering = undefined;
    for (const [reader, progress] of this.readers) {
      if (reader.destroyed || this.ended) this.readers.delete(reader);
      if (reader.destroyed) continue;

      if (!reader.headersSent) reader.respond({ ":status": 200 });
      reader.cork();
      const frames = this.frames.slice(progress.frameCount);
      this.sent = new Promise((resolve) => {
        for (const frame of frames) reader.write(frame, frame === frames.at(-1) ? resolve : undefined);
      });
      progress.frameCount = this.frames.length;
      if (this.ended) progress.onEnd();
      reader.uncork();
    }
  }
}
