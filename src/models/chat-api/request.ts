import type { JsonObject } from "../../util/json.js";
import type { ModelRequest, TextFormat } from "../model.js";
import type { Dialect } from "../repairs/repair.js";
import type { MessageEncoder } from "./message-encoder.js";

/** Returns a request's body. The messages are JSON already, so they are joined and not serialized again. */
export function chatRequest(model: string, request: ModelRequest, encoder: MessageEncoder, dialect: Dialect): Buffer {
  const fields = JSON.stringify({ model, ...optionFields(request, dialect) });
  const start = Buffer.from(`${fields.slice(0, -1)},"messages":[`);
  return Buffer.concat([start, ...encoder.encode(request.messages, dialect), Buffer.from("]}")]);
}

/** What the client did not set stays undefined, and so is not sent. */
function optionFields(request: ModelRequest, dialect: Dialect): JsonObject {
  return {
    ...toolFields(request),
    stream: true,
    stream_options: dialect.has("no_stream_options") ? undefined : { include_usage: true },
    [dialect.has("max_completion_tokens") ? "max_completion_tokens" : "max_tokens"]: request.maxOutputTokens,
    temperature: request.temperature,
    top_p: request.topP,
    frequency_penalty: request.frequencyPenalty,
    presence_penalty: request.presencePenalty,
    response_format: responseFormat(request.format),
    reasoning_effort: request.reasoningEffort,
    verbosity: request.verbosity,
    prompt_cache_key: request.promptCacheKey,
  };
}

function toolFields({ tools, toolChoice, parallelToolCalls }: ModelRequest): JsonObject {
  // Not every server reads a named choice, so it is put as "required" with only that tool on offer.
  const isNamed = typeof toolChoice === "object";
  const offered = isNamed ? tools.filter((tool) => tool.name === toolChoice.name) : tools;
  if (offered.length === 0) return {};
  return {
    tools: offered.map(({ name, description, parameters = { type: "object", properties: {} }, strict }) => ({
      type: "function",
      function: { name, description, parameters, strict: strict || undefined },
    })),
    tool_choice: isNamed ? "required" : toolChoice === "auto" ? undefined : toolChoice,
    parallel_tool_calls: parallelToolCalls,
  };
}

function responseFormat(format: TextFormat | undefined): JsonObject | undefined {
  if (format?.type !== "json_schema") return format?.type === "json_object" ? format : undefined;
  const { type, name, schema, description, strict } = format;
  return { type, json_schema: { name, schema, description: description ?? undefined, strict: strict ?? undefined } };
}
