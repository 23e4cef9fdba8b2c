import type { Reservation } from "../access/memory-budget.js";
import type { CommandOutput } from "../protocol/exec.js";
import type { Warning } from "../protocol/warnings.js";
import type { Repair } from "./repairs/repair.js";

/** The interface between the turn loop and whatever answers it. */
export interface Model {
  /** One call of the model. It ends with a `finish` event, or throws an `ApiError` that names the cause. */
  step(request: ModelRequest, signal: AbortSignal): AsyncIterable<ModelEvent>;
}

export type ContentPart =
  | { type: "text"; text: string }
  /** `url` is a data URL, or an address that the upstream fetches. A picture is an image that comes from the sandbox. */
  | { type: "image"; url: string; detail?: string | undefined; isPicture?: boolean }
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
  /** JSON text, after any repair. It may still be malformed. */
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
  /** OpenAI's mark of whether the text is commentary or the final answer. Its models do worse without it. */
  phase?: string | undefined;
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
  /** For a tool that takes plain text, the argument that holds it. */
  textArgument?: string;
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
  promptCacheKey?: string | undefined;
  /** Set if nobody reads the answer before it is whole. */
  readsWhole?: boolean | undefined;
  /** Set if no client waits on a connection, so that an outage of the server can be waited out for longer. */
  isBackground?: boolean | undefined;
  /** Resolves with an image as a data URL, for a server that fetches no addresses. */
  fetchImage?: ((url: string) => Promise<string>) | undefined;
  /** Is charged for the answer as it arrives. */
  memory?: Reservation | undefined;
}

export interface ModelRequest extends ModelOptions {
  messages: Message[];
  tools: ToolDefinition[];
  toolChoice: ToolChoice;
  /** Set if the answer is to be JSON, although there is no `format`. */
  expectsJson?: boolean;
  /** Set if the reader discards what it has read of the answer when the repair `step_cut_off` comes. */
  canRestart?: boolean;
}

export interface TokenUsage {
  input: number;
  cachedInput: number;
  /** Includes `reasoning`. */
  output: number;
  reasoning: number;
}

export type FinishReason = "stop" | "length" | "content_filter";

export interface RepairEvent {
  type: "repair";
  repair: Repair;
  callId?: string;
  /** What the model wrote. */
  original?: string;
  /** The tokens of an answer that was thrown away. */
  usage?: TokenUsage;
}

export type ModelEvent =
  | { type: "text"; delta: string }
  | { type: "reasoning"; delta: string }
  /** Closes a block of reasoning, which may have had no text. It comes before the text or calls that follow. */
  | { type: "reasoning.end"; carry?: ProviderState | undefined }
  /** A whole call. One that was cut off by `length` is never reported. */
  | { type: "call"; call: ToolCall }
  | RepairEvent
  | { type: "warning"; warning: Warning }
  | {
      type: "finish";
      reason: FinishReason;
      usage: TokenUsage;
      /** Set if the server says that the model made calls, whether or not it has sent any. */
      announcedCalls?: boolean;
      phase?: string | undefined;
    };

export const textContent = (text: string): ContentPart[] => [{ type: "text", text }];

export const textOf = (content: ContentPart[]): string =>
  content
    .filter((part) => part.type === "text")
    .map(({ text }) => text)
    .join("\n");

/** Adds a note of Shellyard's to a result, since many servers refuse a user's message after one. */
export function addToResult(result: ToolMessage, note: string): ToolMessage {
  const last = result.shellOutput?.at(-1);
  return {
    ...result,
    content: [...result.content, ...textContent(note)],
    shellOutput: last && result.shellOutput?.with(-1, { ...last, stderr: `${last.stderr}\n${note}` }),
  };
}

export const isPicture = (part: ContentPart): boolean => part.type === "image" && part.isPicture === true;

/** Puts a sentence in the place of a message's pictures, from the first on. */
export function replacePictures(message: Message, sentence: string, count = Infinity): Message {
  if (message.role !== "tool" || count <= 0 || !message.content.some(isPicture)) return message;
  const replaced = new Set(message.content.filter(isPicture).slice(0, count));
  return {
    ...message,
    content: message.content.map((part) => (replaced.has(part) ? { type: "text", text: sentence } : part)),
  };
}
