import { setTimeout as sleep } from "node:timers/promises";
import { OutputPipe } from "./output-pipe.js";
import { MAX_REPORT_BYTES } from "./shell-script.js";

const PAUSE_MS = 5;

/**
 * Takes the exported variables that the persistent shell prints after each command. A shell writes them line by line,
 * and each line would wake the supervisor, so this pipe is left unread for a moment after the first.
 */
export class ExportsPipe {
  private readonly pipe: OutputPipe;
  private text = "";

  constructor(readonly path: string) {
    this.pipe = new OutputPipe(path, () => {});
    this.pipe.lend((bytes) => {
      const isFirst = this.text === "";
      if (this.text.length <= MAX_REPORT_BYTES) this.text += bytes.toString("latin1");
      return isFirst ? sleep(PAUSE_MS) : undefined;
    });
  }

  /** Returns what has followed the last mark since the last call, or nothing if there was too much. */
  take(mark: string): string | undefined {
    this.pipe.flush();
    const { text } = this;
    this.text = "";
    if (text.length > MAX_REPORT_BYTES) return undefined;
    return text.includes(mark) ? text.slice(text.lastIndexOf(mark) + mark.length) : "";
  }
}
