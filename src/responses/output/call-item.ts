import type { Action } from "../../agent/events.js";
import type { QualifiedName } from "../../agent/tool-names.js";
import type { ToolCall } from "../../models/model.js";
import { newId } from "../../protocol/ids.js";
import type { Item } from "../../protocol/responses/items.js";
import type { CallItem } from "../input/item-kinds.js";

const CALL_DIGITS = 24;

/** Code interpreter and MCP items have no field for their call's id, so their own ids end in that. */
const idEndingIn = (kind: "code_interpreter_call" | "mcp_call", call: ToolCall): string =>
  newId(kind).slice(0, -CALL_DIGITS) + call.id.slice(-CALL_DIGITS);

export function callIdOf(item: Item): string | undefined {
  if (item.type === "code_interpreter_call" || item.type === "mcp_call") return `call_${item.id.slice(-CALL_DIGITS)}`;
  return "call_id" in item ? item.call_id : undefined;
}

/** Agent Framework shows an MCP approval request to its user, and so that is the form that ours take. */
export const approvalItem = (id: string, { name, arguments: args }: ToolCall, action: Action): Item => ({
  id,
  type: "mcp_approval_request",
  ...(action.type === "mcp"
    ? { server_label: action.serverLabel, name: action.name }
    : { server_label: "shell", name }),
  arguments: args || "{}",
});

const qualifiedName = ({ name, namespace }: QualifiedName) => ({ name, ...(namespace && { namespace }) });

/** The item that shows a tool call on the wire. */
export function callItem(call: ToolCall, action: Action, approvalId: string | undefined): CallItem {
  switch (action.type) {
    case "function":
      return {
        id: newId("function_call"),
        type: "function_call",
        call_id: call.id,
        ...qualifiedName(action),
        arguments: call.arguments || "{}",
      };
    case "custom":
      return {
        id: newId("custom_tool_call"),
        type: "custom_tool_call",
        call_id: call.id,
        ...qualifiedName(action),
        input: action.input,
      };
    case "apply_patch":
      return { id: newId("apply_patch_call"), type: "apply_patch_call", call_id: call.id, operation: action.operation };
    case "tool_search":
      return {
        id: newId("tool_search_call"),
        type: "tool_search_call",
        call_id: call.id,
        execution: "client",
        arguments: action.arguments,
      };
    case "code":
      return {
        id: idEndingIn("code_interpreter_call", call),
        type: "code_interpreter_call",
        status: "interpreting",
        container_id: action.containerId,
        code: action.code,
        outputs: null,
      };
    case "mcp":
      return {
        id: idEndingIn("mcp_call", call),
        type: "mcp_call",
        status: "in_progress",
        server_label: action.serverLabel,
        name: action.name,
        arguments: call.arguments || "{}",
        approval_request_id: approvalId ?? null,
        output: null,
        error: null,
      };
    default: {
      const { commands, timeout_ms = null, max_output_length = null } = action.shell;
      return {
        id: newId("shell_call"),
        type: "shell_call",
        call_id: call.id,
        action: { commands, timeout_ms, max_output_length },
        environment: action.type === "shell" ? { type: "container_reference", container_id: action.containerId } : null,
      };
    }
  }
}
