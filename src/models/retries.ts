import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../settings/schema.js";
import type { Model, ModelEvent } from "./model.js";
import { abortError, UpstreamError } from "./upstream-errors.js";

export type RetrySettings = Pick<Settings, "upstream_retries" | "upstream_outage_ms" | "background_outage_ms">;

const FIRST_WAIT_MS = 500;
const MAX_BACK_OFF_MS = 8000;
/** Unless there is time for it, a longer `Retry-After` is passed to the client. */
const MAX_WAIT_MS = 60_000;
const MIN_BACKGROUND_RETRIES = 5;

export interface Clock {
  now(): number;
  sleep(ms: number, signal: AbortSignal): Promise<void>;
}

const REAL_CLOCK: Clock = { now: () => Date.now(), sleep: (ms, signal) => sleep(ms, undefined, { signal }) };

const backOffMs = (attempt: number) =>
  Math.min(FIRST_WAIT_MS * 2 ** attempt, MAX_BACK_OFF_MS) * (1 - Math.random() / 4);

/**
 * Takes a step again after a failure that may pass. Any such failure gets a few retries. An outage is waited out for a
 * time instead, since a try costs nothing then. None of a step's calls has run before its end, so none runs twice.
 */
export function withRetries(model: Model, settings: RetrySettings, clock = REAL_CLOCK): Model {
  /** A server that has never answered is more likely set up wrongly than restarting, and its user should hear so soon. */
  let hasAnswered = false;

  function chooseWait(error: UpstreamError, attempt: number, failingMs: number, isBackground = false) {
    const { upstream_retries: retries, upstream_outage_ms, background_outage_ms } = settings;
    if (!error.transient || retries === 0) return undefined;
    const waitMs = error.waitMs ?? backOffMs(attempt);
    const maxRetries = isBackground ? Math.max(retries, MIN_BACKGROUND_RETRIES) : retries;
    if (attempt < maxRetries && waitMs <= MAX_WAIT_MS) return waitMs;
    const budgetMs = isBackground ? background_outage_ms : hasAnswered ? upstream_outage_ms : 0;
    const leftMs = budgetMs - failingMs;
    if (!error.isOutage || leftMs <= (error.waitMs ?? 0)) return undefined;
    return Math.min(Math.max(error.waitMs ?? 0, backOffMs(attempt)), leftMs);
  }

  return {
    async *step(request, signal) {
      let failingSince: number | undefined;
      for (let attempt = 0; ; attempt++) {
        const answer = new AnswerSoFar(request.readsWhole);
        try {
          for await (const event of model.step(request, signal)) {
            hasAnswered ||= event.type === "finish";
            yield* answer.add(event);
          }
          return;
        } catch (error) {
          failingSince ??= clock.now();
          const mayRetry = error instanceof UpstreamError && (request.canRestart || !answer.hasSpoken);
          const waitMs = mayRetry
            ? chooseWait(error, attempt, clock.now() - failingSince, request.isBackground)
            : undefined;
          if (!mayRetry || waitMs === undefined) {
            yield* answer.held;
            throw error;
          }
          yield { type: "repair", repair: answer.hasBegun ? "step_cut_off" : "step_retried", original: error.message };
          await clock.sleep(waitMs, signal).catch(() => Promise.reject(abortError(signal)));
        }
      }
    },
  };
}

/** Holds an answer back until its end if nobody reads it sooner, so that one which is cut off leaves no trace. */
class AnswerSoFar {
  readonly held: ModelEvent[] = [];
  hasBegun = false;
  /** Whether text or a call has been passed on. */
  hasSpoken = false;

  constructor(private readonly isHeld = false) {}

  add(event: ModelEvent): ModelEvent[] {
    if (event.type === "repair" || event.type === "warning") return [event];
    if (event.type === "finish") return [...this.held, event];
    this.hasBegun = true;
    if (!this.isHeld) {
      this.hasSpoken ||= event.type === "call" || (event.type === "text" && event.delta.trim() !== "");
      return [event];
    }
    const last = this.held.at(-1);
    if (last?.type === event.type && "delta" in last && "delta" in event) last.delta += event.delta;
    else this.held.push({ ...event });
    return [];
  }
}
