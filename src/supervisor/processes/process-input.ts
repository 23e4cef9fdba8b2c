import { PassThrough } from "node:stream";
import { INPUT_WAIT_MS, type InputRequest } from "../../channel/processes.js";
import { waitAtMost } from "../../util/signals.js";
import { waitForDrain } from "../../util/streams.js";
import { processFailure } from "./failure.js";

const MAX_REMEMBERED_WRITERS = 100;

/** The stdin of a process. It takes each write whole or not at all, and a repeated one only once. */
export class ProcessInput {
  readonly stream = new PassThrough();
  private readonly offsets = new Map<string, number>();

  async write({ base64, close, writer }: InputRequest): Promise<void> {
    const { stream } = this;
    const all = Buffer.from(base64, "base64");
    for (const giveUpAt = Date.now() + INPUT_WAIT_MS; all.length > 0 && stream.writableNeedDrain; ) {
      if (Date.now() >= giveUpAt) throw processFailure("EBLOCKED");
      await waitAtMost(waitForDrain(stream), giveUpAt - Date.now());
    }

    const taken = writer ? (this.offsets.get(writer.id) ?? 0) - writer.offset : 0;
    const bytes = all.subarray(Math.max(0, taken));
    if (bytes.length > 0) {
      if (stream.writableEnded) throw processFailure("ENOSTDIN");
      stream.write(bytes);
      if (writer) this.remember(writer.id, writer.offset + all.length);
    }
    if (close) stream.end();
  }

  private remember(writer: string, offset: number): void {
    const { offsets } = this;
    offsets.delete(writer);
    offsets.set(writer, offset);
    const [oldest] = offsets.keys();
    if (oldest !== undefined && offsets.size > MAX_REMEMBERED_WRITERS) offsets.delete(oldest);
  }
}
