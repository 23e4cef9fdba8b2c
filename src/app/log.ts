import { type DestinationStream, type Logger, pino } from "pino";
import type { Settings } from "../settings/schema.js";
import type { Redactor } from "../turn-log/redactor.js";
import type { AppOptions } from "./options.js";

const MAX_BUFFERED_BYTES = 4 << 20;

export function createLog(settings: Settings, redactor: Redactor, options: AppOptions): Logger {
  const hooks = { streamWrite: redactor.redact };
  return pino({ level: settings.log_level, base: null, hooks }, options.logTo ?? toStderr());
}

/**
 * Drops lines while stderr is a full disk or a pipe that nobody reads. Pino's own destination would keep them all, and
 * would retry them for ever at exit.
 */
function toStderr(): DestinationStream {
  const { stderr } = process;
  let dropped = 0;
  return {
    write(line) {
      if (stderr.writableLength > MAX_BUFFERED_BYTES) return void dropped++;
      if (!stderr.listeners("error").includes(ignore)) stderr.on("error", ignore);
      const note = { level: 40, time: Date.now(), msg: `${dropped} lines were dropped, because stderr was not read.` };
      stderr.write(dropped > 0 ? `${JSON.stringify(note)}\n${line}` : line);
      dropped = 0;
    },
  };
}

const ignore = () => {};
