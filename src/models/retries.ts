import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "./model.js";
import { abortError, UpstreamError } from "./upstream-errors.js";

const FIRST_WAIT_MS = 500;
const MAX_BACK_OFF_MS = 8000;
/** A server that asks for more than this has its error and its `Retry-After` passed to the client. */
const MAX_WAIT_MS = 60_000;

const backOffMs = (attempt: number) =>
  Math.min(FIRST_WAIT_MS * 2 ** attempt, MAX_BACK_OFF_MS) * (1 - Math.random() / 4);

/**
 * Repeats a step only while the caller has seen no text or call of it, so none is ever given twice. Reasoning does not
 * count: Ollama breaks a stream off after the reasoning if it cannot parse the call that follows.
 */
export function withRetries(model: Model, retries: number): Model {
  return {
    async *step(request, signal) {
      for (let attempt = 0; ; attempt++) {
        let [begun, hasReasoned] = [false, false];
        try {
          for await (const event of model.step(request, signal)) {
            begun ||= event.type === "call" || (event.type === "text" && event.delta.trim() !== "");
            hasReasoned ||= event.type === "reasoning";
            yield event;
          }
          return;
        } catch (error) {
          if (begun || attempt >= retries || !(error instanceof UpstreamError && error.transient)) throw error;
          const waitMs = error.waitMs ?? backOffMs(attempt);
          if (waitMs > MAX_WAIT_MS) throw error;
          if (hasReasoned) yield* [{ type: "reasoning.end" }, { type: "repair", repair: "step_cut_off" }];
          await sleep(waitMs, undefined, { signal }).catch(() => Promise.reject(abortError(signal)));
        }
      }
    },
  };
}
