import { PassThrough } from "node:stream";
import { INPUT_WAIT_MS, type InputRequest } from "../../channel/processes.js";
import { waitAtMost } from "../../util/signals.js";
import { waitForDrain } from "../../util/streams.js";
import { processFailure } from "./failure.js";

const MAX_REMEMBERED_WRITERS = 100;
const CTRL_D = "\x04";
const LINE_ENDS = Buffer.from(`\r\n${CTRL_D}`);

interface WriterState {
  offset: number;
  hasClosed: boolean;
}

/** The stdin of a process. It takes each write whole or not at all, and a repeated one only once. */
export class ProcessInput {
  readonly stream = new PassThrough();
  private readonly writers = new Map<string, WriterState>();
  private hasEnded = false;
  private isInLine = false;

  constructor(private readonly isTerminal: boolean) {}

  async write({ base64, close, writer }: InputRequest): Promise<void> {
    const { stream } = this;
    const all = Buffer.from(base64, "base64");
    for (const giveUpAt = Date.now() + INPUT_WAIT_MS; all.length > 0 && stream.writableNeedDrain; ) {
      if (Date.now() >= giveUpAt) throw processFailure("EBLOCKED");
      await waitAtMost(waitForDrain(stream), giveUpAt - Date.now());
    }
    if (this.hasEnded) throw processFailure("EENDED");

    const offset = writer?.offset ?? 0;
    const earlier = (writer && this.writers.get(writer.id)) ?? { offset, hasClosed: false };
    const bytes = all.subarray(Math.max(0, earlier.offset - offset));
    if (bytes.length > 0) {
      if (stream.writableEnded) throw processFailure("ENOSTDIN");
      stream.write(bytes);
      this.isInLine = !LINE_ENDS.includes(bytes.subarray(-1));
    }
    if (close && !earlier.hasClosed) this.close();
    if (writer)
      this.remember(writer.id, {
        offset: Math.max(earlier.offset, offset + all.length),
        hasClosed: earlier.hasClosed || close,
      });
  }

  /** Call it when the process has ended. */
  end(): void {
    this.hasEnded = true;
    this.stream.end();
  }

  /**
   * A terminal's input stays open, since `script` drops what it has not read yet when that ends. Inside a line, the first
   * Ctrl-D only hands the line over.
   */
  private close(): void {
    if (this.isTerminal) this.stream.write(CTRL_D.repeat(this.isInLine ? 2 : 1));
    else this.stream.end();
    this.isInLine = false;
  }

  private remember(id: string, state: WriterState): void {
    const { writers } = this;
    writers.delete(id);
    writers.set(id, state);
    const [oldest] = writers.keys();
    if (oldest !== undefined && writers.size > MAX_REMEMBERED_WRITERS) writers.delete(oldest);
  }
}
