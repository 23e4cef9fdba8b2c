import { type Warning, warnings } from "../../protocol/warnings.js";
import type { FinishReason } from "../model.js";

/** Servers share no list of reasons, so each kind is known by the words in it. */
const INTERRUPTED = /abort|error|insufficient|timeout|cancel|interrupt|overload/i;
const FILTERED = /filter|safety|recitation|sensitive|blocklist|prohibited|guardrail|spii/i;
const AT_LIMIT = /length|max_?(output_)?tokens|context_window/i;
const CALLS = /^(tool|function)|malformed|unexpected_tool/i;
const FINISHED = /^(stop|eos|end|complete|finish|normal|refusal|null|none)/i;

export const isInterruption = (reason: string | null | undefined): boolean => INTERRUPTED.test(reason ?? "");

/** Some servers give several reasons, and a later `stop` must not make a cut-off call look whole. */
export function readFinishReasons(reasons: string[]): {
  reason: FinishReason;
  announcedCalls: boolean;
  warning?: Warning;
} {
  const has = (kind: RegExp) => reasons.some((reason) => kind.test(reason));
  const announcedCalls = has(CALLS);
  // Gemini reports a call that it cannot parse as "function_call_filter: MALFORMED_FUNCTION_CALL".
  if (has(FILTERED) && !has(/malformed/i)) return { reason: "content_filter", announcedCalls };
  if (has(AT_LIMIT)) return { reason: "length", announcedCalls };
  const unknown = reasons.find((reason) => !FINISHED.test(reason) && !CALLS.test(reason));
  return {
    reason: "stop",
    announcedCalls,
    ...(unknown && { warning: warnings.unknownFinishReason(unknown.slice(0, 100)) }),
  };
}
