import type { CommandEnding, RawCommandRequest, StreamName } from "./messages.js";

/** The channel's messages about processes: programs that outlive the request that started them. */

export interface TerminalSize {
  cols: number;
  rows: number;
}

export interface ProcessRequest extends Omit<RawCommandRequest, "timeoutMs" | "persistent"> {
  timeoutMs?: number | undefined;
  /** Whether it takes input. One with a terminal always does. */
  stdin: boolean;
  pty?: TerminalSize | undefined;
  /** Whether its shell first reads the profiles. */
  isLogin?: boolean | undefined;
  /** A front end's own description of it, which its status gives back. */
  details?: string | undefined;
  /** Whether a reader is about to come, for which the first output must be kept. */
  expectsReader: boolean;
  /** The key that started it. */
  keyId: string;
  /** How many the sandbox may have. */
  limit: number;
}

export interface ProcessStatus {
  id: string;
  /** At most `MAX_SHOWN_COMMAND_LENGTH` of it. */
  command: string;
  /** Null if it ended before its program began, as when its `cwd` does not exist. */
  pid: number | null;
  stdin: boolean;
  pty: TerminalSize | null;
  keyId: string;
  details?: string | undefined;
  startedAt: number;
  outputBytes: number;
  ending: CommandEnding | null;
}

export const MAX_SHOWN_COMMAND_LENGTH = 2000;
export const MAX_DETAILS_LENGTH = 8000;

export interface OutputRequest {
  after: number;
  /** How long to wait if there is nothing to give yet. */
  waitMs: number;
  /** Leaves out a UTF-8 sequence that is cut off at either end. */
  wholeCharacters?: boolean;
  hold?: OutputHold;
}

/** Pauses the process rather than drop output from `offset` on. It lasts `HOLD_MS`, and a null offset ends it. */
export interface OutputHold {
  reader: string;
  offset: number | null;
}

export const HOLD_MS = 10_000;

export const MAX_READ_BYTES = 1 << 18;
export const MAX_READ_PIECES = 1000;

export interface OutputReply {
  /** The offset of the first piece. It is past `after` if output was dropped. */
  start: number;
  pieces: { stream: StreamName; base64: string }[];
  process: ProcessStatus;
}

export interface InputRequest {
  base64: string;
  close: boolean;
  /** Where these bytes stand in all that one writer sends. Those that it has sent before are skipped. */
  writer?: { id: string; offset: number } | undefined;
  /** Refuses the input unless this key started the process. */
  onlyIfStartedBy?: string | undefined;
}

/** How long input waits for a process that is not reading. */
export const INPUT_WAIT_MS = 10_000;

/** The `code` of a `SupervisorFailure` about a process. */
export type ProcessFailure = "ENOPROCESS" | "ETOOMANY" | "EENDED" | "ENOSTDIN" | "ENOTTY" | "EBLOCKED" | "EOTHERKEY";
