import type { Carry, ContentPart, FinishReason, TokenUsage, ToolCall } from "../models/model.js";
import type { StreamName } from "../protocol/channel.js";
import type { CommandOutput, ShellAction } from "../protocol/exec.js";
import type { CodeOutput } from "../protocol/items.js";

/** What a tool call asks for, once its arguments have been checked. */
export type Action =
  | { type: "shell"; shell: ShellAction; containerId: string }
  | { type: "local_shell"; shell: ShellAction }
  | { type: "code"; code: string; containerId: string }
  | { type: "function" };

export interface ToolResult {
  /** What the model reads. */
  content: ContentPart[];
  shellOutput?: CommandOutput[];
  codeOutput?: CodeOutput[];
}

/** All that happens in a turn, in order. */
export type AgentEvent =
  | { type: "text"; delta: string }
  | { type: "reasoning"; delta: string }
  | { type: "reasoning.end"; carry?: Carry | undefined }
  /** The model has finished a step. Its calls, if any, follow. */
  | { type: "step.end"; reason: FinishReason; usage: TokenUsage; isLast: boolean }
  | { type: "call"; call: ToolCall; action: Action }
  | { type: "command.output"; index: number; stream: StreamName; text: string }
  | { type: "command.end"; index: number; output: CommandOutput }
  /** Only for a call that the server runs. */
  | { type: "call.end"; result: ToolResult };

/** The loop waits for each event to be handled, `command.output` aside. So a step is stored before the next begins. */
export type Emit = (event: AgentEvent) => Promise<void>;
