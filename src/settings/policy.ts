import * as z from "zod";
import { messageOf } from "../util/errors.js";

const patterns = (wrap: (source: string) => RegExp) =>
  z
    .array(
      z.string().transform((source, context) => {
        try {
          new RegExp(source);
          return { source, regExp: wrap(source) };
        } catch (error) {
          context.addIssue(messageOf(error));
          return z.NEVER;
        }
      }),
    )
    .default([]);

/**
 * `deny` and `ask` patterns match anywhere. An `allow` pattern must match whole words from the start of the command.
 */
export const policySettings = z.strictObject({
  deny: patterns((source) => new RegExp(source, "im")),
  ask: patterns((source) => new RegExp(source, "im")),
  allow: patterns((source) => new RegExp(`^(?:${source})(?=\\s|$)`)),
  otherwise: z.enum(["allow", "ask", "deny"]).optional(),
});
