import type { TurnEnding } from "../../agent/turn.js";
import type { TokenUsage } from "../../models/model.js";
import type { ApiError } from "../../protocol/errors.js";
import { unknownOutput } from "../../protocol/exec.js";
import { unixSeconds } from "../../protocol/ids.js";
import { hasStatus, type Item, isUnfinished } from "../../protocol/responses/items.js";
import type { CreateResponseRequest, ResponseObject, Usage } from "../../protocol/responses/responses.js";
import { conversationIdOf } from "../input/past.js";
import { present } from "../input/resolve-items.js";
import { isMissing } from "../tools/declared-tools.js";
import { echoTool } from "../tools/echo-tool.js";

export function newResponse(
  id: string,
  request: CreateResponseRequest,
  containerId: string | undefined,
): ResponseObject {
  const conversationId = conversationIdOf(request);
  return {
    id,
    object: "response",
    created_at: unixSeconds(),
    completed_at: null,
    status: request.background ? "queued" : "in_progress",
    error: null,
    incomplete_details: null,
    output: [],
    usage: null,
    background: request.background ?? false,
    billing: { payer: "developer" },
    ...(conversationId && { conversation: { id: conversationId } }),
    frequency_penalty: request.frequency_penalty ?? 0,
    instructions: request.instructions ?? null,
    max_output_tokens: request.max_output_tokens ?? null,
    max_tool_calls: request.max_tool_calls ?? null,
    metadata: request.metadata ?? {},
    model: request.model,
    parallel_tool_calls: request.parallel_tool_calls ?? true,
    presence_penalty: request.presence_penalty ?? 0,
    previous_response_id: request.previous_response_id ?? null,
    prompt_cache_key: request.prompt_cache_key ?? null,
    prompt_cache_retention: request.prompt_cache_retention ?? null,
    reasoning: { effort: request.reasoning?.effort ?? null, summary: request.reasoning?.summary ?? null },
    safety_identifier: request.safety_identifier ?? null,
    service_tier: "default",
    store: request.store ?? true,
    temperature: request.temperature ?? 1,
    text: { format: request.text?.format ?? { type: "text" }, verbosity: request.text?.verbosity ?? "medium" },
    tool_choice: request.tool_choice ?? "auto",
    tools: (request.tools ?? []).filter((tool) => !isMissing(tool)).map((tool) => echoTool(tool, containerId)),
    top_logprobs: 0,
    top_p: request.top_p ?? 1,
    truncation: request.truncation ?? "disabled",
    user: request.user ?? null,
  };
}

export const presentResponse = (response: ResponseObject, include: readonly string[]): ResponseObject => ({
  ...response,
  output: response.output.map((item) => present(item, include)),
});

export function addUsage(sum: Usage | null, step: TokenUsage): Usage {
  const input_tokens = (sum?.input_tokens ?? 0) + step.input;
  const output_tokens = (sum?.output_tokens ?? 0) + step.output;
  return {
    input_tokens,
    input_tokens_details: {
      cached_tokens: (sum?.input_tokens_details.cached_tokens ?? 0) + step.cachedInput,
      cache_write_tokens: 0,
    },
    output_tokens,
    output_tokens_details: { reasoning_tokens: (sum?.output_tokens_details.reasoning_tokens ?? 0) + step.reasoning },
    total_tokens: input_tokens + output_tokens,
  };
}

const UNKNOWN = "The result is unknown: the response ended before this command reported. It is not run again.";
const NOT_RUN = "The command was not run: the response ended before its turn.";

/**
 * Returns the unfinished last item of a response, completed so that it is valid history. Returns nothing if it was
 * finished.
 */
export function cutShort(output: Item[]): Item | undefined {
  const [call, last] = [output.at(-2), output.at(-1)];
  if (!last || !hasStatus(last) || !isUnfinished(last)) return undefined;
  if (last.type !== "shell_call_output" || call?.type !== "shell_call") return { ...last, status: "incomplete" };
  const padded = call.action.commands.map(
    (_, index) => last.output[index] ?? unknownOutput(index === last.output.length ? UNKNOWN : NOT_RUN),
  );
  return { ...last, status: "incomplete", output: padded };
}

export function setEnding(response: ResponseObject, outcome: TurnEnding | ApiError): void {
  if (outcome === "stop") {
    response.status = "completed";
    response.completed_at ??= unixSeconds();
  } else if (typeof outcome === "string") {
    response.status = "incomplete";
    response.incomplete_details = { reason: outcome === "length" ? "max_output_tokens" : outcome };
  } else if (outcome.code === "cancelled") response.status = "cancelled";
  else {
    response.status = "failed";
    response.error = { code: outcome.code ?? "server_error", message: outcome.message };
  }
}
