import * as z from "zod";
import type { StreamName } from "../channel/messages.js";
import { lenient, plainText } from "./common.js";
import { containerUser, environmentVariables } from "./containers.js";
import { type ErrorBody, errorBody } from "./error-body.js";

export const outcome = z.discriminatedUnion("type", [
  z.object({ type: z.literal("exit"), exit_code: z.int() }),
  z.object({ type: z.literal("timeout") }),
]);

export const commandOutput = z.object({ stdout: z.string(), stderr: z.string(), outcome });
export type CommandOutput = z.infer<typeof commandOutput>;

export const commandResult = commandOutput.extend({ duration_ms: z.number() });
export type CommandResult = z.infer<typeof commandResult>;

export const shellAction = z.object({
  commands: z.array(plainText).min(1),
  timeout_ms: z.int().positive().nullish(),
  max_output_length: z.int().positive().nullish(),
});
export type ShellAction = z.infer<typeof shellAction>;

export const MAX_GRACE_MS = 60_000;

const graceMs = z.int().nonnegative().max(MAX_GRACE_MS);

export const execRequest = shellAction.extend({
  cwd: plainText.min(1).max(4096).nullish(),
  env: environmentVariables.nullish(),
  stdin: z.string().nullish(),
  stream: z.boolean().nullish(),
  user: lenient(containerUser),
  grace_ms: lenient(graceMs),
});
export type ExecRequest = z.infer<typeof execRequest>;

export const execBody = execRequest.extend({ detach: lenient(z.boolean()) });
export type ExecBody = z.infer<typeof execBody>;

export const execResult = z.object({ output: z.array(commandResult) });
export type ExecResult = z.infer<typeof execResult>;

/** The opening frame of a raw exec. Its answer can carry no warning, so a malformed field is an error. */
export const rawExecRequest = execRequest
  .pick({ timeout_ms: true, cwd: true, env: true })
  .extend({ command: plainText, user: containerUser.nullish(), grace_ms: graceMs.nullish() });
export type RawExecRequest = z.infer<typeof rawExecRequest>;

/** Names the call in the answer to a raw exec, so that it can be stopped. */
export const CALL_HEADER = "x-shellyard-call";

export const rawExecResult = z.object({ outcome, duration_ms: z.number(), notes: z.array(z.string()) });
export type RawExecResult = z.infer<typeof rawExecResult>;

/** The last frame of its answer. */
export const rawExecEnding = z.union([rawExecResult, z.object({ error: errorBody })]);
export type RawExecEnding = z.infer<typeof rawExecEnding>;

export type CommandEvent =
  | { type: "exec.output.delta"; command_index: number; delta: Partial<Record<StreamName, string>> }
  | { type: "exec.output.done"; command_index: number; output: CommandResult };

export type ExecEvent = CommandEvent | ({ type: "exec.completed" } & ExecResult) | { type: "error"; error: ErrorBody };

/** Formats notes for the model, such as a kill for lack of memory, as the last line of a command's stderr. */
export const noteLine = (stderr: string, notes: string[]): string =>
  notes.length === 0 ? "" : `${stderr === "" || stderr.endsWith("\n") ? "" : "\n"}[shellyard] ${notes.join(" ")}\n`;

export const unknownOutput = (note: string): CommandOutput => ({
  stdout: "",
  stderr: noteLine("", [note]),
  outcome: { type: "exit", exit_code: -1 },
});
