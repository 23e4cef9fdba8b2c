import type { Outcome } from "../channel/messages.js";

export const TURN_LOG_VERSION = 1;

/** The front end through which a command came. */
export type Via = "response" | "exec" | "raw_exec" | "mcp" | "process" | "service" | "e2b";

export interface CommandDetails {
  call: string;
  tool: string;
  via?: Via | undefined;
  commands: string[];
  /** Absent for a shell's text. */
  language?: "python" | undefined;
  /** For a service, whose command follows the image's entrypoint. */
  image?: string | undefined;
  cwd?: string | null | undefined;
  /** Set if it named one, in place of the container's. */
  user?: string | null | undefined;
  /** For a process that takes input, which is not logged. */
  interactive?: "terminal" | "stdin" | undefined;
  env_names?: string[] | undefined;
  env?: Record<string, string> | undefined;
  container_env?: Record<string, string> | undefined;
  /** The start of stdin, and the size of all of it. */
  stdin?: string | undefined;
  stdin_bytes?: number | undefined;
}

/** Streamed stdin is known only when its command has ended, so a raw exec has it here. */
export interface ResultDetails extends Pick<CommandDetails, "stdin" | "stdin_bytes"> {
  /** Absent if the command ran to its end. A process or a service that has `started` goes on running. */
  status?: "not_run" | "interrupted" | "started" | undefined;
  error?: string | undefined;
  outcome?: Outcome;
  duration_ms?: number;
  stdout?: string;
  stderr?: string;
}

/** What happened. For `store: false`, the fields that hold conversation text or output are left out. */
export type TurnEvent =
  | {
      type: "input";
      model: string;
      session_key?: string | undefined;
      instructions?: string | undefined;
      items?: { kind: string; text: string }[];
    }
  | {
      type: "model_step";
      finish: string;
      duration_ms: number;
      usage: { input: number; output: number };
      text?: string;
      reasoning?: string;
      calls?: { id: string; name: string; arguments: string }[];
    }
  /** `original` is what the model wrote, and `usage` is for an answer that was thrown away. */
  | {
      type: "repair";
      name: string;
      call?: string | undefined;
      original?: string | undefined;
      usage?: { input: number; output: number } | undefined;
    }
  | { type: "approval"; id: string; status: string; commands: string[]; by?: string | null; reason?: string | null }
  | ({ type: "denial"; reason: string } & Pick<CommandDetails, "call" | "via" | "commands" | "env">)
  | ({ type: "command" } & CommandDetails)
  | ({ type: "result"; call: string; index: number } & ResultDetails)
  /** Its time is when a server heard of the end, which can be a sweep later. */
  | { type: "process_ending"; call: string; outcome: Outcome; duration_ms: number }
  | { type: "network_refusal"; domain: string; reason: string }
  | { type: "compaction"; tokens_before: number; tokens_after: number }
  | { type: "ending"; status: string; error?: string | undefined };

export interface TurnScope {
  tenant: string;
  /** The name of the key that asked. */
  key?: string;
  /** The container's id; with no container, the response's. */
  session: string;
  response?: string | undefined;
}

export type TurnRecord = { v: number; time: string } & TurnScope & TurnEvent;

/** Writes one event of one session, before it returns. */
export type LogTurn = (event: TurnEvent) => void;
