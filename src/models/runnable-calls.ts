import type { FinishReason, ModelRequest } from "./model.js";

/** Of a step's whole calls, those that may run. Ollama reads neither `tool_choice` nor `parallel_tool_calls`. */
export function runnableCalls<Call>(calls: Call[], reason: FinishReason, request: ModelRequest): Call[] {
  if (reason === "content_filter" || request.toolChoice === "none") return [];
  return request.parallelToolCalls === false ? calls.slice(0, 1) : calls;
}
