import * as z from "zod";
import { pageQuery, plainText } from "./common.js";

const status = z.enum(["pending", "approved", "rejected", "expired", "cancelled"]);

export const approval = z.object({
  id: z.string(),
  object: z.literal("approval"),
  mode: z.enum(["client", "operator"]),
  status,
  /** The tool, and its arguments as JSON text. */
  name: z.string(),
  arguments: z.string(),
  /** What would run, as the server has read it from the arguments. */
  commands: z.array(z.string()),
  container_id: z.string().nullable(),
  /** The variables of the container that can change what a command runs, if it has any. */
  container_env: z.record(z.string(), z.string()).optional(),
  response_id: z.string().nullable(),
  requested_by: z.string(),
  decided_by: z.string().nullable(),
  reason: z.string().nullable(),
  created_at: z.int(),
  decided_at: z.int().nullable(),
  expires_at: z.int(),
});
export type Approval = z.infer<typeof approval>;

export const decision = z.object({ approve: z.boolean(), reason: plainText.max(10_000).nullish() });
export type Decision = z.infer<typeof decision>;

export const listApprovalsQuery = pageQuery.extend({ status: status.optional(), mode: approval.shape.mode.optional() });
export type ListApprovalsQuery = z.infer<typeof listApprovalsQuery>;
