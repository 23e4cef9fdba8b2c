import { closeSync, constants, openSync, readSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import { attempt } from "../errors.js";

/** Time for a helper such as `> >(tee log)` to pass on what it holds. Only a command that leaves a job behind waits. */
const LATE_WRITER_GRACE_MS = 100;

/** Enough to empty the largest pipe, and a bound against a background job that never stops writing. */
const MAX_READS_PER_FLUSH = 32;

/** How much late writers may add while the reader is behind. A job that never stops writing is paused at this. */
const MAX_LATE_BYTES = 2 << 20;

/** It must not keep the buffer that it is lent. If it returns a promise, the pipe is not read until that settles. */
export type DataHandler = (bytes: Buffer) => unknown;

const scratch = Buffer.allocUnsafe(1 << 16);

const drop: DataHandler = () => {};

/** Reads one output stream, of one command at a time. */
export class OutputPipe {
  private readonly reader: number;
  /** Held while the command runs, so that the pipe does not end when the command closes and reopens it. */
  private writer: number;
  private readonly socket: Socket;
  private allowance = 0;
  private onData = drop;

  constructor(
    readonly path: string,
    onUnused: () => void,
  ) {
    this.reader = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    this.writer = this.openWriter();
    const onread = { buffer: scratch, callback: (length: number) => this.onRead(length) };
    this.socket = new Socket({ fd: this.reader, readable: true, writable: false, onread } as SocketConstructorOpts);
    this.socket.on("error", () => {}).on("close", onUnused);
    this.socket.resume();
  }

  lend(onData: DataHandler): void {
    this.onData = onData;
  }

  close(): void {
    closeSync(this.writer);
    this.socket.destroy();
  }

  private openWriter(): number {
    return openSync(this.path, constants.O_WRONLY | constants.O_NONBLOCK);
  }

  /** Returning false pauses the socket. */
  private onRead(length: number): boolean {
    const room = this.onData(scratch.subarray(0, length));
    this.allowance -= length;
    if (!(room instanceof Promise) || this.allowance > 0) return true;
    room.then(() => this.socket.resume());
    return false;
  }

  /** Delivers what has been written so far, now. Returns whether that was all, and no writer is left. */
  flush(): boolean {
    for (let reads = 0; reads < MAX_READS_PER_FLUSH && !this.socket.destroyed; reads++) {
      const length = attempt(() => readSync(this.reader, scratch));
      if (!length) return length === 0;
      this.onData(scratch.subarray(0, length));
    }
    return false;
  }

  /**
   * Ends the command's claim, and resolves with whether the pipe can serve another. If not, background jobs can go on
   * writing to it, and what they write is dropped.
   */
  async finish(): Promise<boolean> {
    closeSync(this.writer);
    // Reopened in the same turn, so the socket never sees the end.
    const writer = this.flush() ? attempt(() => this.openWriter()) : undefined;
    if (writer === undefined) await this.awaitLateWriters();
    else this.writer = writer;
    this.onData = drop;
    this.socket.resume();
    return writer !== undefined;
  }

  private async awaitLateWriters(): Promise<void> {
    this.allowance = MAX_LATE_BYTES;
    this.socket.resume();
    await new Promise((resolve) => {
      setTimeout(resolve, LATE_WRITER_GRACE_MS);
      this.socket.once("close", resolve);
    });
    this.flush();
  }
}
