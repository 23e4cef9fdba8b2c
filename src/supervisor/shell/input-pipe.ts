import { closeSync, constants, openSync } from "node:fs";
import { Socket } from "node:net";
import { copyWithBackpressure } from "../../util/streams.js";
import { attempt } from "../errors.js";

const MAX_RETRY_PAUSE_MS = 100;

/** Feeds one command's stdin through a FIFO, at the pace at which the command reads. */
export class InputPipe {
  /** Never read. It keeps what has been written until the shell opens the pipe. */
  private readonly reader: number;
  private readonly writer: Socket;
  private timer: NodeJS.Timeout | undefined;
  private isClosed = false;

  constructor(readonly path: string) {
    this.reader = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    this.writer = new Socket({ fd: this.openWriter(), readable: false, writable: true }).on("error", () => {});
  }

  /** If the source fails, the pipe stays open. The command would take an end of input to mean that it had all of it. */
  async feed(source: AsyncIterable<Buffer>): Promise<void> {
    await copyWithBackpressure(source, this.writer);
    // A FIFO has no half-close, so an empty write tells when all before it is through.
    this.writer.write("", () => {
      this.writer.destroy();
      this.retryOpen(1);
    });
  }

  /** Returns whether the FIFO can serve again, which it cannot while a background job reads it. */
  close(): boolean {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.writer.destroy();
    closeSync(this.reader);
    return !this.openAndClose();
  }

  /** Opening a FIFO waits for a writer. This releases whoever opens it after its end: the shell, or `cat /dev/stdin`. */
  private retryOpen(pauseMs: number): void {
    if (this.isClosed) return;
    this.openAndClose();
    this.timer = setTimeout(() => this.retryOpen(Math.min(pauseMs + 1, MAX_RETRY_PAUSE_MS)), pauseMs);
  }

  /** Fails if the pipe has no reader. */
  private openAndClose(): boolean {
    const fd = attempt(() => this.openWriter());
    if (fd !== undefined) closeSync(fd);
    return fd !== undefined;
  }

  private openWriter(): number {
    return openSync(this.path, constants.O_WRONLY | constants.O_NONBLOCK);
  }
}
