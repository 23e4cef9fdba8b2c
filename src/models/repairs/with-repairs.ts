import type { Model } from "../model.js";
import { type RetrySettings, withRetries } from "../retries.js";
import type { UpstreamLabel } from "../upstream-errors.js";
import { withDeferredFormat } from "./answer-format.js";
import { withRepairedCalls } from "./damaged-calls.js";
import { withLostCallsAskedAgain } from "./lost-calls.js";
import { type Adapter, selfCorrecting } from "./self-correcting.js";
import { withThinkTagsSplit } from "./think-tags.js";

/** These hosts hold only the answer to a format, and leave the model free to call tools. */
const OPENAI_HOST = /(^|\.)openai\.(azure\.)?com$/;

/** Wraps an adapter in all that makes up for the faults of models and their servers, from the inside out. */
export function withRepairs(adapter: Adapter, label: UpstreamLabel, settings: RetrySettings): Model {
  let model = selfCorrecting(adapter);
  model = withThinkTagsSplit(model);
  model = withRepairedCalls(model);
  model = withLostCallsAskedAgain(model, label);
  if (!OPENAI_HOST.test(new URL(label.url).hostname)) model = withDeferredFormat(model);
  return withRetries(model, settings);
}
