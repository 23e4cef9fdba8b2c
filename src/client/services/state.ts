import type { ServiceState } from "../../protocol/service.js";

export interface BoxServiceState {
  running: boolean;
  exitCode: number | null;
  /** Whether it has exited and left nothing running. An entrypoint that exits with 0 may have started a daemon. */
  isOver: boolean;
  /** The latest stdout and stderr of the image's entrypoint. */
  logs: string;
}

const MAX_SHOWN_LENGTH = 2000;

export const toBoxServiceState = ({ running, exit_code, has_daemon, logs }: ServiceState): BoxServiceState => ({
  running,
  exitCode: exit_code,
  isOver: exit_code !== null && (exit_code !== 0 || has_daemon === false),
  logs,
});

/** Returns a sentence that shows the end of some output, to append to a message. */
export const showEnd = (what: string, text = ""): string =>
  text.trim() ? ` ${what}:\n${text.slice(-MAX_SHOWN_LENGTH).trimEnd()}` : "";
