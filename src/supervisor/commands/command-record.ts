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
  private onCancel = () => {};
  private readonly frames: Buffer[] = [];
  /** Each reader, with the number of frames that it has been sent. */
  private readonly readers = new Map<ServerHttp2Stream, { sent: number; onEnd(): void }>();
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
    this.readers.set(reader, { sent: 0, onEnd });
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
      for (const frame of this.frames.slice(progress.sent)) reader.write(frame);
      progress.sent = this.frames.length;
      if (this.ended) progress.onEnd();
      reader.uncork();
    }
  }
}
