import type { JsonObject } from "../../util/json.js";
import { type Message, type ModelRequest, type ToolDefinition, textContent } from "../model.js";
import type { ProviderStateCodec } from "../provider-state.js";
import type { Dialect } from "../repairs/repair.js";
import { responsesInput } from "./input.js";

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
  // The native tool has no description, and the model still needs to know where its commands run.
  const shellNote: Message[] = nativeShell?.description
    ? [{ role: "system", content: textContent(`About the shell tool: ${nativeShell.description}`) }]
    : [];
  return {
    model,
    input: responsesInput([...shellNote, ...request.messages], stateCodec, nativeShell?.name),
    ...toolFields(request, nativeShell),
    stream: true,
    store: false,
    include: dialect.has("no_encrypted_reasoning") ? undefined : ["reasoning.encrypted_content"],
    max_output_tokens: outputLimit(request),
    temperature: request.temperature,
    top_p: request.topP,
    // Not fields of OpenAI's, so their default of 0 is left out.
    frequency_penalty: request.frequencyPenalty || undefined,
    presence_penalty: request.presencePenalty || undefined,
    text: format || verbosity ? { format, verbosity } : undefined,
    reasoning: effort || summary ? { effort, summary } : undefined,
    prompt_cache_key: request.promptCacheKey,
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
