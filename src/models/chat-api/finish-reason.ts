import { type Warning, warnings } from "../../protocol/warnings.js";
import type { FinishReason } from "../model.js";

/** Servers share no list of reasons, so each kind is known by the words in it. */
const INTERRUPTED = /abort|error|insufficient|timeout|cancel|interrupt|overload/i;
const FILTERED = /filter|safety|recitation|sensitive|blocklist|prohibited|guardrail|spii/i;
const AT_LIMIT = /length|max_?(output_)?tokens|context_window/i;
const FINISHED = /^(stop|eos|end|tool|function|complete|finish|normal|refusal|null|none)/i;

export const isInterruption = (reason: string | null | undefined): boolean => INTERRUPTED.test(reason ?? "");

/** Some servers give several reasons, and a later `stop` must not make a cut-off call look whole. */
export function readFinishReasons(reasons: string[]): { reason: FinishReason; warning?: Warning | undefined } {
  if (reasons.some((reason) => FILTERED.test(reason))) return { reason: "content_filter" };
  if (reasons.some((reason) => AT_LIMIT.test(reason))) return { reason: "length" };
  const unknown = reasons.find((reason) => !FINISHED.test(reason));
  return unknown
    ? { reason: "stop", warning: warnings.unknownFinishReason(unknown.slice(0, 100)) }
    : { reason: "stop" };
}
