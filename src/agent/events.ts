import type { StreamName } from "../channel/messages.js";
import type {
  AssistantMessage,
  ContentPart,
  FinishReason,
  Message,
  ProviderState,
  RepairEvent,
  TokenUsage,
  ToolCall,
} from "../models/model.js";
import type { CommandOutput, ShellAction } from "../protocol/exec.js";
import type { PatchOperation } from "../protocol/responses/client-tools.js";
import type { CodeOutput } from "../protocol/responses/items.js";
import type { McpOutcome } from "../protocol/responses/mcp.js";
import type { Warning } from "../protocol/warnings.js";
import type { QualifiedName } from "./tool-names.js";

export interface McpAction {
  type: "mcp";
  serverLabel: string;
  serverUrl: string;
  /** The server's own name for the tool. */
  name: string;
  arguments: Record<string, unknown>;
  needsApproval: boolean;
}

/** A call that the server runs. */
export type HostedAction =
  | { type: "shell"; shell: ShellAction; containerId: string }
  | { type: "code"; code: string; containerId: string }
  | McpAction;

/** What a tool call asks for, once its arguments have been checked. */
export type Action =
  | HostedAction
  | { type: "local_shell"; shell: ShellAction }
  | ({ type: "function" } & QualifiedName)
  | ({ type: "custom"; input: string } & QualifiedName)
  | { type: "apply_patch"; operation: PatchOperation }
  | { type: "tool_search"; arguments: unknown };

export const isHosted = (action: Action): action is HostedAction =>
  action.type === "shell" || action.type === "code" || action.type === "mcp";

export interface ToolResult {
  /** What the model reads. */
  content: ContentPart[];
  shellOutput?: CommandOutput[];
  codeOutput?: CodeOutput[];
  mcpOutcome?: McpOutcome;
}

/** All that happens in a turn, in order. */
export type AgentEvent =
  | { type: "text"; delta: string }
  | { type: "reasoning"; delta: string }
  | { type: "reasoning.end"; carry?: ProviderState | undefined }
  /** The model has finished a step. Its calls, if any, follow. */
  | {
      type: "step.end";
      reason: FinishReason;
      usage: TokenUsage;
      message: AssistantMessage;
      durationMs: number;
    }
  | RepairEvent
  | { type: "warning"; warning: Warning }
  /** Tokens spent on something other than a step. */
  | { type: "usage"; usage: TokenUsage }
  /** `conversation` is there if the client is to hold the result. */
  | { type: "compacted"; tokensBefore: number; tokensAfter: number; conversation: Message[] | undefined }
  | { type: "approval"; approvalId: string; call: ToolCall; action: Action }
  /** `approvalId` is there if the client approved the call. */
  | { type: "call"; call: ToolCall; action: Action; approvalId?: string | undefined }
  | { type: "command.output"; index: number; stream: StreamName; text: string }
  | { type: "command.end"; index: number; output: CommandOutput }
  /** Only for a call that the server runs. */
  | { type: "call.end"; result: ToolResult };

/** The loop awaits every event except `command.output`, so a step is stored before the next one begins. */
export type Emit = (event: AgentEvent) => Promise<void>;
