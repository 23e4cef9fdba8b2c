import { setTimeout as sleep } from "node:timers/promises";
import type { Model } from "./model.js";
import { abortError, UpstreamError } from "./upstream-errors.js";

const FIRST_WAIT_MS = 500;
const MAX_BACK_OFF_MS = 8000;
/** A server that asks for more than this has its error and its `Retry-After` passed to the client. */
const MAX_WAIT_MS = 60_000;

const backOffMs = (attempt: number) =>
  Math.min(FIRST_WAIT_MS * 2 ** attempt, MAX_BACK_OFF_MS) * (1 - Math.random() / 4);

/** Repeats a step only while the caller has seen nothing of it, so no text or call is ever given twice. */
export function withRetries(model: Model, retries: number): Model {
  return {
    async *step(request, signal) {
      for (let attempt = 0; ; attempt++) {
        let begun = false;
        try {
          for await (const event of model.step(request, signal)) {
            begun = true;
            yield event;
          }
          return;
        } catch (error) {
          if (begun || attempt >= retries || !(error instanceof UpstreamError && error.transient)) throw error;
          const waitMs = error.waitMs ?? backOffMs(attempt);
          if (waitMs > MAX_WAIT_MS) throw error;
          await sleep(waitMs, undefined, { signal }).catch(() => Promise.reject(abortError(signal)));
        }
      }
    },
  };
}
