import type { Caller } from "../../access/caller.js";
import { ALREADY_RUN, recordedCall, refusalMessage } from "../../approvals/approval-row.js";
import type { ProviderState, ToolCall } from "../../models/model.js";
import { ApiError, errors } from "../../protocol/errors.js";
import type { Item } from "../../protocol/responses/items.js";
import type { ApprovalRow } from "../../store/tables.js";
import type { ResponseDeps } from "../deps.js";
import { callIdOf } from "../output/call-item.js";
import { requestedContainer } from "../tools/container-request.js";
import { type OfferedTool, toolName } from "../tools/declared-tools.js";
import type { History } from "./history.js";
import { isFromModel } from "./item-kinds.js";

export function approvedCall(row: ApprovalRow): ToolCall {
  const { id, name, arguments: args, carry } = recordedCall(row);
  return { id, name, arguments: args, carry: carry as ProviderState | undefined };
}

const approvalIdOf = (item: Item): string | undefined =>
  item.type === "mcp_approval_request"
    ? item.id
    : item.type === "mcp_approval_response"
      ? item.approval_request_id
      : undefined;

/**
 * Records the client's decisions, and finds the calls that are now to run. For the model, each other approval becomes
 * its call with a result that says what happened, unless the history holds the real ones.
 */
export async function applyApprovals(
  { store, approvals }: ResponseDeps,
  caller: Caller,
  history: History,
  tools: OfferedTool[],
): Promise<{ history: History; granted: ApprovalRow[] }> {
  if (!history.recent.some(approvalIdOf)) return { history, granted: [] };
  const ids = [...new Set(history.recent.flatMap((item) => approvalIdOf(item) ?? []))];
  const found = await store.approvals.findAll(caller.tenant, ids);
  const rows = new Map(found.filter(({ mode }) => mode === "client").map((row) => [row.id, row]));
  const isGranted = (row: ApprovalRow) => row.status === "approved" && !row.taken;

  const granted = new Set<ApprovalRow>();
  const input = new Set(history.input);
  const lastAnswer = history.recent.findLastIndex(isFromModel);
  for (const [index, item] of history.recent.entries()) {
    if (item.type !== "mcp_approval_response" || !input.has(item)) continue;
    const asked = rows.get(item.approval_request_id);
    // Replayed history can be older than the record of its approvals.
    if (!asked && index < lastAnswer) continue;
    if (!asked) throw errors.notFound("Approval request", item.approval_request_id);
    if (!asked.taken) assertMayAnswer(asked, caller);
    if (item.approve && !asked.taken) assertCanRun(asked, tools);
    const row = await approvals.answer(caller, asked, item);
    rows.set(row.id, row);
    if (item.approve && isGranted(row)) granted.add(row);
  }

  const shown = new Set([
    ...history.recent.flatMap((item) => callIdOf(item) ?? []),
    ...[...granted].map(({ call_id }) => call_id),
  ]);
  const handles = new Map(history.handles);
  const recent = history.recent.flatMap((item): Item[] => {
    const row = rows.get(approvalIdOf(item) ?? "");
    if (!row || shown.has(row.call_id)) return [item];
    shown.add(row.call_id);
    const { id: call_id, name, arguments: args } = recordedCall(row);
    const handle = history.handles.get(row.id);
    if (handle) handles.set(call_id, handle);
    return [
      { type: "function_call", id: row.id, call_id, name, arguments: args },
      {
        type: "function_call_output",
        id: row.id,
        call_id,
        output: row.status === "approved" && row.taken ? ALREADY_RUN : refusalMessage(row),
      },
    ];
  });

  const inOrder = [...granted].sort((a, b) => (a.id < b.id ? -1 : 1));
  return {
    history: { ...history, recent, handles, containerId: inOrder[0]?.container_id ?? history.containerId },
    granted: inOrder,
  };
}

/** Without this check, a key whose commands need an operator could run those that another key had asked about. */
function assertMayAnswer({ id, requested_by }: ApprovalRow, { keyName, role }: Caller): void {
  if (requested_by === keyName || role === "approver") return;
  throw new ApiError(
    403,
    "forbidden",
    `The approval '${id}' must be answered by the key that asked for it, or by an approver.`,
  );
}

/** An approval is for one tool, in one container or on one MCP server. */
function assertCanRun(row: ApprovalRow, tools: OfferedTool[]): void {
  const { name, server } = recordedCall(row);
  const requested = tools.filter((tool) => toolName(tool) === name).map(requestedContainer)[0];
  const canRun = server
    ? tools.some((tool) => tool.type === "mcp" && tool.server_label === server.label && tool.server_url === server.url)
    : requested && (typeof requested !== "string" || requested === row.container_id);
  if (canRun) return;
  const place = server ? `on the MCP server '${server.label}'` : `in the container '${row.container_id}'`;
  throw errors.invalid(
    "tools",
    `The approval '${row.id}' is for the tool '${name}' ${place}. Send the same 'tools' as in the request that asked for it.`,
  );
}
