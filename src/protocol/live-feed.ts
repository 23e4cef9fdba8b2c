import type { StreamName } from "../channel/messages.js";

/** Output of a command that is still running. Its result repeats all of it. */
export interface OutputDelta {
  type: "output";
  call: string;
  index: number;
  stream: StreamName;
  text: string;
}

/** What a transcript's stream has beside the records of the turn log. */
export type LiveFeedNotice =
  | OutputDelta
  /** Follows the records that were there before the stream began, and says how many of those were left out. */
  | { type: "caught_up"; omitted: number }
  | { type: "container_ended" };
