import type { JsonObject } from "../../util/json.js";
import { type Message, type ModelRequest, type ToolDefinition, textContent } from "../model.js";
import type { ProviderStateCodec } from "../provider-state.js";
import { refusesToolImages, withoutToolImages } from "../tool-images.js";
import { responsesInput } from "./input.js";

export interface Dialect {
  /** Models that do not reason may refuse a request for encrypted reasoning. */
  asksForEncryptedReasoning: boolean;
  showsToolImages: boolean;
}

export const COMMON_DIALECT: Dialect = { asksForEncryptedReasoning: true, showsToolImages: true };

export function correctDialect(dialect: Dialect, upstreamMessage: string, request: ModelRequest): Dialect | undefined {
  if (dialect.asksForEncryptedReasoning && /encrypted.content.*not supported|\binclude\b['"`]/i.test(upstreamMessage)) {
    return { ...dialect, asksForEncryptedReasoning: false };
  }
  if (dialect.showsToolImages && refusesToolImages(upstreamMessage, request))
    return { ...dialect, showsToolImages: false };
  return undefined;
}

/** OpenAI refuses a lower limit, and what is left of a response's budget can be lower. */
const MIN_OUTPUT_TOKENS = 16;

export const outputLimit = ({ maxOutputTokens }: ModelRequest): number | undefined =>
  maxOutputTokens && Math.max(maxOutputTokens, MIN_OUTPUT_TOKENS);

export interface RequestContext {
  model: string;
  stateCodec: ProviderStateCodec;
  dialect: Dialect;
  /** The function for which the model's own shell tool stands in. */
  nativeShell: ToolDefinition | undefined;
}

export function responsesRequest(
  request: ModelRequest,
  { model, stateCodec, dialect, nativeShell }: RequestContext,
): JsonObject {
  const { format, verbosity, reasoningEffort: effort, reasoningSummary: summary } = request;
  const messages = dialect.showsToolImages ? request.messages : withoutToolImages(request.messages);
  // The native tool has no description, and the model still needs to know where its commands run.
  const shellNote: Message[] = nativeShell?.description
    ? [{ role: "system", content: textContent(`About the shell tool: ${nativeShell.description}`) }]
    : [];
  return {
    model,
    input: responsesInput([...shellNote, ...messages], stateCodec, nativeShell?.name),
    ...toolFields(request, nativeShell),
    stream: true,
    store: false,
    include: dialect.asksForEncryptedReasoning ? ["reasoning.encrypted_content"] : undefined,
    max_output_tokens: outputLimit(request),
    temperature: request.temperature,
    top_p: request.topP,
    // Not fields of OpenAI's, so their default of 0 is left out.
    frequency_penalty: request.frequencyPenalty || undefined,
    presence_penalty: request.presencePenalty || undefined,
    text: format || verbosity ? { format, verbosity } : undefined,
    reasoning: effort || summary ? { effort, summary } : undefined,
  };
}

function toolFields(
  { tools, toolChoice, parallelToolCalls }: ModelRequest,
  nativeShell: ToolDefinition | undefined,
): JsonObject {
  if (tools.length === 0) return {};
  const named = (name: string) => (name === nativeShell?.name ? { type: "shell" } : { type: "function", name });
  return {
    tools: tools.map((tool) =>
      tool === nativeShell ? { type: "shell", environment: { type: "local" } } : functionTool(tool),
    ),
    tool_choice: typeof toolChoice === "object" ? named(toolChoice.name) : toolChoice,
    parallel_tool_calls: parallelToolCalls,
  };
}

/** `strict` is on by default in this API, where it would make optional arguments required. */
const functionTool = ({ name, description, parameters, strict = false }: ToolDefinition): JsonObject => ({
  type: "function",
  name,
  description,
  parameters: parameters ?? { type: "object", properties: {} },
  strict,
});
