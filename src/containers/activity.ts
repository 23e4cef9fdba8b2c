import type { EventEmitter } from "node:events";
import type { Outcome } from "../channel/messages.js";
import type { OutputDelta } from "../protocol/watching.js";

/** What happens in containers, for those who only watch: the metrics and the console. */
export type Activity = EventEmitter<{
  started: [{ wasWarm: boolean; ms: number }];
  parked: [];
  woke: [{ ms: number }];
  /** A parked container was given up to keep within a bound. */
  evicted: [];
  output: [containerId: string, OutputDelta];
  result: [{ outcome: Outcome; duration_ms: number }];
}>;
