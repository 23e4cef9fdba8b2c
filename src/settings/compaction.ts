import * as z from "zod";

const count = z.int().nonnegative();

const trigger = z
  .strictObject({
    messages: count.optional(),
    turns: count.optional(),
    groups: count.optional(),
    tokens: z
      .union([count, z.string().regex(/^\d+%$/, "expected a number of tokens, or a share such as 80%")])
      .optional(),
  })
  .refine((limits) => Object.keys(limits).length > 0, "name at least one of messages, turns, groups and tokens");
export type Trigger = z.infer<typeof trigger>;

const stage = z.strictObject({
  strategy: z.enum(["digest", "window", "truncate", "summarize"]),
  when: trigger,
  /** The newest groups, or for `window` turns, that the strategy leaves alone. */
  keep: z.int().min(1).default(1),
});
export type CompactionStage = z.infer<typeof stage>;

/** The default makes no model call of its own. */
export const compactionSettings = z.array(stage).prefault([
  { strategy: "digest", when: { tokens: "60%" }, keep: 2 },
  { strategy: "truncate", when: { tokens: "90%" } },
]);
