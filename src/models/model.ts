import type { Reservation } from "../access/memory-budget.js";
import type { CommandOutput } from "../protocol/exec.js";
import type { Warning } from "../protocol/warnings.js";

/** The interface between the turn loop and whatever answers it. */
export interface Model {
  /** One call of the model. It ends with a `finish` event, or throws an `ApiError` that names the cause. */
  step(request: ModelRequest, signal: AbortSignal): AsyncIterable<ModelEvent>;
}

export type ContentPart =
  | { type: "text"; text: string }
  /** `url` is a data URL, or an address that the upstream fetches. */
  | { type: "image"; url: string; detail?: string | undefined }
  /** A PDF, as a data URL. */
  | { type: "document"; filename: string; url: string };

/** What an upstream needs to see again in later steps. It is kept as JSON, and only that upstream reads it. */
export interface ProviderState {
  upstream: string;
  data: Record<string, unknown>;
}

export interface ToolCall {
  /** Shellyard's own id. The upstream's travels in `carry`. */
  id: string;
  name: string;
  /** JSON text as the model wrote it, which may be malformed. */
  arguments: string;
  /** Provider state. It is stored under this key even for `store: false`, so it holds no readable conversation text. */
  carry?: ProviderState | undefined;
}

export interface Reasoning {
  text: string;
  carry?: ProviderState | undefined;
}

/** One step of the model. A `tool` message for each of its calls follows it. */
export interface AssistantMessage {
  role: "assistant";
  text: string;
  reasoning: Reasoning[];
  calls: ToolCall[];
}

export interface ToolMessage {
  role: "tool";
  callId: string;
  content: ContentPart[];
  /** For a shell call, the results that `content` describes in words. */
  shellOutput?: CommandOutput[] | undefined;
}

export type Message = { role: "system" | "user"; content: ContentPart[] } | AssistantMessage | ToolMessage;

export interface ToolDefinition {
  name: string;
  description?: string | undefined;
  parameters?: Record<string, unknown> | undefined;
  strict?: boolean | undefined;
  /** Marks Shellyard's own shell function, which an adapter may swap for a model's native shell tool. */
  isShell?: boolean;
}

export type ToolChoice = "auto" | "none" | "required" | { name: string };

export type TextFormat =
  | { type: "text" }
  | { type: "json_object" }
  | {
      type: "json_schema";
      name: string;
      schema: Record<string, unknown>;
      description?: string | null;
      strict?: boolean | null;
    };

/** Of the sampling options, only those that the client set are present. */
export interface ModelOptions {
  temperature?: number | undefined;
  topP?: number | undefined;
  frequencyPenalty?: number | undefined;
  presencePenalty?: number | undefined;
  parallelToolCalls?: boolean | undefined;
  maxOutputTokens?: number | undefined;
  format?: TextFormat | undefined;
  verbosity?: string | undefined;
  reasoningEffort?: string | undefined;
  reasoningSummary?: string | undefined;
  /** Is charged for the answer as it arrives. */
  memory?: Reservation | undefined;
}

export interface ModelRequest extends ModelOptions {
  messages: Message[];
  tools: ToolDefinition[];
  toolChoice: ToolChoice;
}

export interface TokenUsage {
  input: number;
  cachedInput: number;
  /** Includes `reasoning`. */
  output: number;
  reasoning: number;
}

export type FinishReason = "stop" | "length" | "content_filter";

export type ModelEvent =
  | { type: "text"; delta: string }
  | { type: "reasoning"; delta: string }
  /** Closes a block of reasoning, which may have had no text. It comes before the text or calls that follow. */
  | { type: "reasoning.end"; carry?: ProviderState | undefined }
  /** A whole call. One that was cut off by `length` is never reported. */
  | { type: "call"; call: ToolCall }
  | { type: "finish"; reason: FinishReason; usage: TokenUsage; warning?: Warning | undefined };

export const textContent = (text: string): ContentPart[] => [{ type: "text", text }];

export const textOf = (content: ContentPart[]): string =>
  content
    .filter((part) => part.type === "text")
    .map(({ text }) => text)
    .join("\n");
