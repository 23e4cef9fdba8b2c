import type { Approval } from "../protocol/approvals.js";
import { unixSeconds } from "../protocol/ids.js";
import type { ApprovalRow } from "../store/tables.js";

/** What runs if it is approved, whatever a client later says it was. */
export interface RecordedCall {
  id: string;
  name: string;
  arguments: string;
  commands: string[];
  carry?: unknown;
  /** The variables of the container that can change what a command runs. */
  containerEnv?: Record<string, string> | undefined;
  /** For a tool of an MCP server. */
  server?: { label: string; url: string } | undefined;
}

export const recordedCall = (row: ApprovalRow): RecordedCall => JSON.parse(row.call);

export const ALREADY_RUN =
  "This call was approved earlier, and has had its one run. Its output is not in this history.";

/** Tells whoever asked why the call was not run. */
export function refusalMessage({ status, mode, reason }: ApprovalRow): string {
  if (status === "expired") return "Nobody approved the command in time (approval_timeout_ms), so it was not run.";
  if (status !== "rejected") return "The command was not approved, so it was not run.";
  return `The ${mode === "client" ? "user" : "operator"} rejected the command, so it was not run.${reason ? ` Reason: ${reason}` : ""}`;
}

export function toApproval(row: ApprovalRow): Approval {
  const { id, mode, status, container_id, response_id, requested_by, decided_by, reason } = row;
  const { name, arguments: args, commands, containerEnv } = recordedCall(row);
  return {
    id,
    object: "approval",
    mode,
    status,
    name,
    arguments: args,
    commands,
    container_id,
    ...(containerEnv && { container_env: containerEnv }),
    response_id,
    requested_by,
    decided_by,
    reason,
    created_at: unixSeconds(row.created_at),
    decided_at: row.decided_at && unixSeconds(row.decided_at),
    expires_at: unixSeconds(row.expires_at),
  };
}
