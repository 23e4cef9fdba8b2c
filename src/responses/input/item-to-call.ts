import { PATCH_TOOL, TOOL_SEARCH } from "../../agent/client-tools.js";
import { CODE_TOOL } from "../../agent/code-result.js";
import { mcpFunctionName } from "../../agent/mcp-tool.js";
import { SHELL_TOOL } from "../../agent/shell-tool.js";
import { flatName } from "../../agent/tool-names.js";
import { argumentsText } from "../../models/arguments.js";
import { callIdOf } from "../output/call-item.js";
import type { CallItem } from "./item-kinds.js";

/** Returns the call that the model made, from the item that shows it on the wire. */
export function toCall(item: CallItem): { id: string; name: string; arguments: string } {
  switch (item.type) {
    case "function_call":
      return { id: item.call_id, name: flatName(item), arguments: item.arguments };
    case "custom_tool_call":
      return { id: item.call_id, name: flatName(item), arguments: JSON.stringify({ input: item.input }) };
    case "apply_patch_call":
      return { id: item.call_id, name: PATCH_TOOL, arguments: JSON.stringify(item.operation) };
    case "tool_search_call":
      return { id: item.call_id, name: TOOL_SEARCH, arguments: argumentsText(item.arguments) };
    case "shell_call":
      return {
        id: item.call_id,
        name: SHELL_TOOL,
        arguments: JSON.stringify({
          commands: item.action.commands,
          timeout_ms: item.action.timeout_ms ?? undefined,
          max_output_length: item.action.max_output_length ?? undefined,
        }),
      };
    case "mcp_call":
      return {
        id: callIdOf(item) ?? item.id,
        name: mcpFunctionName(item.server_label, item.name),
        arguments: item.arguments,
      };
    case "code_interpreter_call":
      return {
        id: callIdOf(item) ?? item.id,
        name: CODE_TOOL,
        arguments: JSON.stringify({ code: item.code ?? "" }),
      };
  }
}
