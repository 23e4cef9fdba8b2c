import { LRUCache } from "lru-cache";
import type { Model, ModelEvent, ModelRequest } from "../model.js";
import { UpstreamError } from "../upstream-errors.js";
import type { Correction } from "./correction.js";
import { CORRECTIONS } from "./corrections.js";
import type { Dialect } from "./repair.js";

const MAX_LEARNED = 1000;

/** Speaks one API to one model. */
export interface Adapter {
  toBody(request: ModelRequest, dialect: Dialect): Buffer;
  /** `request` is the one from before any correction, so what it forbids stays forbidden. */
  send(body: Buffer, request: ModelRequest, signal: AbortSignal): AsyncIterable<ModelEvent>;
}

interface Attempt {
  corrections: Correction[];
  body: Buffer;
  /** The correction that the attempt before this one lacked. */
  added?: Correction;
}

const lessonOf = ({ repair, lesson }: Correction, request: ModelRequest) => (lesson ? lesson(request) : repair);

/** Servers contradict each other. This learns a server's dialect from its refusals, so that nobody has to configure it. */
export function selfCorrecting(adapter: Adapter): Model {
  const learned = new LRUCache<string, true>({ max: MAX_LEARNED });
  return {
    async *step(request, signal) {
      const known = CORRECTIONS.filter((correction) => learned.get(lessonOf(correction, request) ?? ""));
      for (let attempt = await prepare(adapter, request, known); ; ) {
        let begun = false;
        try {
          for await (const event of adapter.send(attempt.body, request, signal)) {
            if (!begun) yield* report(attempt);
            begun = true;
            yield event;
          }
          return;
        } catch (error) {
          const next = !begun && error instanceof UpstreamError && (await correct(adapter, request, attempt, error));
          if (!next) throw error;
          attempt = next;
        }
      }

      /** Only the last correction is known to have helped. Another that the server needs is learned in a later step. */
      function* report({ corrections, added }: Attempt): Generator<ModelEvent> {
        const lesson = added && lessonOf(added, request);
        if (lesson) learned.set(lesson, true);
        for (const correction of corrections) {
          const { repair, warning } = correction;
          if (!known.includes(correction)) yield { type: "repair", repair };
          if (warning) yield { type: "warning", warning };
        }
      }
    },
  };
}

async function prepare(adapter: Adapter, request: ModelRequest, corrections: Correction[]): Promise<Attempt> {
  let corrected = request;
  for (const { apply } of corrections) corrected = apply ? await apply(corrected) : corrected;
  return { corrections, body: adapter.toBody(corrected, new Set(corrections.map(({ repair }) => repair))) };
}

/** Adds the first correction that the error calls for and that changes the request. None is ever undone. */
async function correct(adapter: Adapter, request: ModelRequest, last: Attempt, error: UpstreamError) {
  for (const candidate of CORRECTIONS) {
    if (last.corrections.includes(candidate) || !candidate.matchesError(error)) continue;
    const corrections = CORRECTIONS.filter((each) => each === candidate || last.corrections.includes(each));
    const next = await prepare(adapter, request, corrections);
    if (!next.body.equals(last.body)) return { ...next, added: candidate };
  }
  return undefined;
}
