import type { Model, ModelEvent, ModelRequest } from "./model.js";
import { UpstreamError } from "./upstream-errors.js";

/** A dialect is a set of choices on which servers contradict each other. */
export interface DialectAdapter<Dialect> {
  /** The most widely understood one. */
  dialect: Dialect;
  send(request: ModelRequest, dialect: Dialect, signal: AbortSignal): AsyncIterable<ModelEvent>;
  /** Returns a dialect that avoids the upstream's error, if there is one. It must never undo an earlier correction. */
  correct(dialect: Dialect, upstreamMessage: string, request: ModelRequest): Dialect | undefined;
}

/** Learns a server's dialect from its refusals, so that nobody has to configure it. */
export function selfCorrecting<Dialect>(adapter: DialectAdapter<Dialect>): Model {
  let learned = adapter.dialect;
  return {
    async *step(request, signal) {
      for (let dialect = learned, isCorrection = false; ; isCorrection = true) {
        let begun = false;
        try {
          for await (const event of adapter.send(request, dialect, signal)) {
            // A correction is kept only once it has worked.
            if (isCorrection) learned = dialect;
            begun = true;
            yield event;
          }
          return;
        } catch (error) {
          const corrected =
            !begun && error instanceof UpstreamError && adapter.correct(dialect, error.upstreamMessage, request);
          if (!corrected) throw error;
          dialect = corrected;
        }
      }
    },
  };
}
