import type { Warning } from "../protocol/warnings.js";
import type { Host } from "../sandbox/local/local-runtime.js";

export interface AppOptions {
  /** Where log lines go, in place of stderr. */
  logTo?: { write(line: string): void };
  /** For a throwaway installation, which no later server would sweep: its sandboxes go when this process does. */
  ephemeral?: boolean;
  /** For a server inside another program: only a request that is under way keeps the process alive. */
  unref?: boolean;
  /** For an installation that may never be opened again: its sandboxes outlive this process, and go when they expire. */
  selfRemoving?: boolean;
  /** Runs commands on this machine, with no sandbox. Only `shellyard agent --local` sets it: no setting can. */
  host?: Host | undefined;
  /** Told of each warning that goes to the log. */
  onWarning?: (warning: Warning) => void;
  /** Told of image builds and pulls. They are logged if this is absent. */
  onProgress?: (line: string) => void;
}
