import type { Outcome } from "../channel/messages.js";

export const TURN_LOG_VERSION = 1;

/** What happened. For `store: false`, the fields that hold conversation text or output are left out. */
export type TurnEvent =
  | { type: "input"; model: string; instructions?: string | undefined; items?: { kind: string; text: string }[] }
  | {
      type: "model_step";
      finish: string;
      duration_ms: number;
      usage: { input: number; output: number };
      text?: string;
      reasoning?: string;
      calls?: { id: string; name: string; arguments: string }[];
    }
  | { type: "approval"; id: string; status: string; commands: string[]; by?: string | null; reason?: string | null }
  | { type: "denial"; commands: string[]; reason: string }
  | {
      type: "command";
      call: string;
      tool: string;
      commands: string[];
      cwd?: string | null | undefined;
      env_names?: string[] | undefined;
      stdin?: string | undefined;
    }
  | { type: "result"; call: string; index: number; outcome?: Outcome; stdout?: string; stderr?: string }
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
