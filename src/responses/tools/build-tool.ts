import { customTool, functionTool, patchTool, toolSearch } from "../../agent/client-tools.js";
import { codeTool } from "../../agent/code-tool.js";
import { hostedShellTool, localShellTool } from "../../agent/shell-tool.js";
import type { Tool } from "../../agent/tool.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { requestedContainer } from "./container-request.js";
import type { OfferedTool } from "./declared-tools.js";

export function buildTool(tool: Exclude<OfferedTool, { type: "mcp" }>, container: RunningContainer | undefined): Tool {
  switch (tool.type) {
    case "function":
      return functionTool(tool);
    case "custom":
      return customTool(tool);
    case "apply_patch":
      return patchTool();
    case "tool_search":
      return toolSearch(tool);
    default:
      if (!container || !requestedContainer(tool)) return localShellTool();
      return tool.type === "shell" ? hostedShellTool(container.id, container.config) : codeTool(container.id);
  }
}
