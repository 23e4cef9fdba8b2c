import * as z from "zod";
import type { StreamName } from "../channel/messages.js";
import { approval } from "./approvals.js";
import { objectId, pageOf } from "./common.js";
import { container, containerUsage } from "./containers.js";

/** What the console reads. None of it counts as activity. */

/** A container with what an operator needs beyond OpenAI's fields. */
export const containerSummary = container.extend({
  state: z.enum(["running", "parked", "expired", "lost", "deleted"]),
  /** What tells it from others. For an automatic container, it is how its first request began. */
  title: z.string(),
  /** For one that has ended, what became of it. */
  ending: z.string().optional(),
});
export type ContainerSummary = z.infer<typeof containerSummary>;

export const usageList = z.object({
  object: z.literal("list"),
  data: z.array(containerUsage.extend({ container_id: z.string() })),
});
export type UsageList = z.infer<typeof usageList>;

export const overviewQuery = z.object({
  others: z.enum(["parked", "ended"]).default("parked"),
  after: objectId.optional(),
});
export type OverviewQuery = z.infer<typeof overviewQuery>;

export const keyInfo = z.object({
  name: z.string(),
  tenant: z.string(),
  role: z.string(),
  rate_limit: z.int().nullable(),
  /** False where the server would always refuse. */
  may: z.object({ approve: z.boolean(), create: z.boolean(), run: z.boolean(), open_terminal: z.boolean() }),
});
export type KeyInfo = z.infer<typeof keyInfo>;

export const overview = z.object({
  object: z.literal("overview"),
  key: keyInfo,
  running: z.array(containerSummary),
  usage: usageList.shape.data,
  /** A page of the parked containers, or of those that have ended. */
  others: pageOf(containerSummary),
  /** The calls that wait for an operator, oldest first. */
  approvals: pageOf(approval),
});
export type Overview = z.infer<typeof overview>;

export const stoppedCall = z.object({ id: z.string(), object: z.literal("container.call"), stopped: z.literal(true) });

/** Output of a command that is still running. Its result repeats all of it. */
export interface OutputDelta {
  type: "output";
  call: string;
  index: number;
  stream: StreamName;
  text: string;
  /** Set if no more of this stream is sent before the result. */
  is_last?: boolean;
}

/** The latest lines of a running command that has printed more than is streamed. Each replaces the one before. */
export interface OutputTail extends Omit<OutputDelta, "type" | "is_last"> {
  type: "output_tail";
}

/** What a transcript's stream has beside the records of the turn log. */
export type LiveFeedNotice =
  | OutputDelta
  | OutputTail
  /** Follows the records that were there before the stream began, and says how many of those were left out. */
  | { type: "caught_up"; omitted: number; container: ContainerSummary }
  | { type: "container_ended"; container: ContainerSummary };
