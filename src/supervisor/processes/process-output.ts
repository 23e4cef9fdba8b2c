import type { StreamName } from "../../channel/messages.js";
import { HOLD_MS, type OutputHold, type OutputReply, type OutputRequest } from "../../channel/processes.js";
import { Waiters } from "../../util/waiters.js";
import type { OutputBuffer } from "./output-buffer.js";

/** The reader that a process was started for, until it comes under a name of its own. */
const EXPECTED_READER = "";

/** Stands between a process and its readers. Readers wait for output, and one with a hold slows the process down. */
export class ProcessOutput {
  private readonly holds = new Map<string, { offset: number; until: number }>();
  private readonly readers = new Waiters();
  private readonly writers = new Waiters();
  private isFinal = false;

  constructor(
    private readonly buffer: OutputBuffer,
    expectsReader = false,
  ) {
    if (expectsReader) this.hold({ reader: EXPECTED_READER, offset: 0 });
  }

  get bytes(): number {
    return this.buffer.end;
  }

  get isHeld(): boolean {
    return [...this.holds.values()].some(({ until }) => until > Date.now());
  }

  /** Returns a promise if the process must pause until that resolves. */
  write(stream: StreamName, bytes: Buffer): Promise<void> | undefined {
    this.buffer.write(stream, bytes);
    this.readers.wake();
    return this.pauseMs() > 0 ? this.waitForReaders() : undefined;
  }

  end(): void {
    this.isFinal = true;
    this.readers.wake();
  }

  async read({ after, waitMs, wholeCharacters, hold }: OutputRequest): Promise<Omit<OutputReply, "process">> {
    if (hold) this.hold(hold);
    for (const giveUpAt = Date.now() + waitMs; ; await this.readers.wait(giveUpAt - Date.now())) {
      const { start, pieces } = this.buffer.read(after, { wholeCharacters, isFinal: this.isFinal });
      if (pieces.length > 0 || this.isFinal || Date.now() >= giveUpAt)
        return { start, pieces: pieces.map(({ stream, bytes }) => ({ stream, base64: bytes.toString("base64") })) };
    }
  }

  hold({ reader, offset }: OutputHold): void {
    this.holds.delete(EXPECTED_READER);
    if (offset === null) this.holds.delete(reader);
    else this.holds.set(reader, { offset, until: Date.now() + HOLD_MS });
    this.writers.wake();
  }

  private async waitForReaders(): Promise<void> {
    for (let ms = this.pauseMs(); ms > 0; ms = this.pauseMs()) await this.writers.wait(ms);
  }

  /** The pause begins at a quarter of the buffer, since both pipes are emptied without one when the process ends. */
  private pauseMs(): number {
    let longest = 0;
    for (const [reader, { offset, until }] of this.holds) {
      const leftMs = until - Date.now();
      if (leftMs <= 0) this.holds.delete(reader);
      else if (this.buffer.end - offset > this.buffer.capacity / 4) longest = Math.max(longest, leftMs);
    }
    return longest;
  }
}
