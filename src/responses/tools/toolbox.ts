import { CODE_TOOL } from "../../agent/code-result.js";
import { codeTool } from "../../agent/code-tool.js";
import { functionTool } from "../../agent/function-tool.js";
import { mcpFunctionName } from "../../agent/mcp-tool.js";
import { hostedShellTool, localShellTool, SHELL_TOOL } from "../../agent/shell-tool.js";
import type { Tool } from "../../agent/tool.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { withoutCredentials } from "../../mcp-client/credentials.js";
import type { ToolChoice } from "../../models/model.js";
import { errors } from "../../protocol/errors.js";
import type { CreateResponseRequest } from "../../protocol/responses.js";
import type { NamedTool, RequestedTool } from "../../protocol/tools.js";
import { requestedContainer } from "./workspace.js";

/** An MCP server stands for all of its tools, whose names are not known until it is asked. */
export function toolName(tool: NamedTool): string {
  if (tool.type === "mcp") return `mcp:${tool.server_label}`;
  return tool.type === "function" ? tool.name : tool.type === "shell" ? SHELL_TOOL : CODE_TOOL;
}

function assertDistinct(names: string[]): void {
  const seen = new Set<string>();
  const twice = names.find((name) => seen.size === seen.add(name).size);
  if (!twice) return;
  throw errors.invalid(
    "tools",
    `Two tools have the name '${twice}'. Rename one: the shell tool is called '${SHELL_TOOL}', code_interpreter '${CODE_TOOL}', and an MCP server's are named after its server_label.`,
  );
}

/** Checks the names and the choice again, once the tools of MCP servers have been listed. */
export function checkTools(tools: Tool[], choice: ToolChoice): void {
  const names = tools.map(({ definition }) => definition.name);
  assertDistinct(names);
  if (typeof choice === "string" ? choice === "required" && names.length === 0 : !names.includes(choice.name))
    throw errors.invalid(
      "tool_choice",
      "'tool_choice' asks for a tool that the MCP server or 'allowed_tools' leaves out.",
    );
}

/** The tools that the model is offered, and how it must choose among them. */
export function selectTools(request: CreateResponseRequest): { offered: RequestedTool[]; toolChoice: ToolChoice } {
  const tools = request.tools ?? [];
  const names = tools.map(toolName);
  assertDistinct(names);

  const existing = (tool: NamedTool): string => {
    // The AI SDK names a built-in tool as if it were a function.
    const name =
      tool.type === "function" && tool.name === "code_interpreter" && !names.includes(tool.name)
        ? CODE_TOOL
        : toolName(tool);
    if (!names.includes(name))
      throw errors.invalid("tool_choice", `'tool_choice' names '${name}', which is not in 'tools'.`);
    return name;
  };

  const choice = request.tool_choice ?? "auto";
  if (choice === "required" && tools.length === 0)
    throw errors.invalid("tool_choice", "'tool_choice' is 'required', but there are no 'tools'.");
  if (typeof choice === "string") return { offered: tools, toolChoice: choice };
  const only = (allowed: string[]) => tools.filter((tool) => allowed.includes(toolName(tool)));
  if (choice.type === "allowed_tools") {
    if (choice.tools.some((tool) => tool.type === "mcp" && tool.name))
      throw errors.unsupported(
        "tool_choice",
        "To allow only some of an MCP server's tools, use the tool's own 'allowed_tools'.",
      );
    return { offered: only(choice.tools.map(existing)), toolChoice: choice.mode };
  }
  const name = existing(choice);
  if (choice.type !== "mcp") return { offered: tools, toolChoice: { name } };
  if (!choice.name) return { offered: only([name]), toolChoice: "required" };
  return { offered: tools, toolChoice: { name: mcpFunctionName(choice.server_label, choice.name) } };
}

export function buildTool(
  tool: Exclude<RequestedTool, { type: "mcp" }>,
  container: RunningContainer | undefined,
): Tool {
  if (tool.type === "function") {
    const { name, description, parameters, strict } = tool;
    return functionTool({
      name,
      description: description ?? undefined,
      parameters: parameters ?? undefined,
      strict: strict ?? undefined,
    });
  }
  if (!container || !requestedContainer(tool)) return localShellTool();
  return tool.type === "shell" ? hostedShellTool(container.id, container.config) : codeTool(container.id);
}

/** As OpenAI does, the echo names the container in place of its options, which may hold secrets. */
export function echoTool(tool: RequestedTool, containerId: string | undefined): RequestedTool {
  if (tool.type === "mcp") return withoutCredentials(tool);
  if (!containerId || !requestedContainer(tool)) return tool;
  if (tool.type === "shell")
    return { type: "shell", environment: { type: "container_reference", container_id: containerId } };
  return tool.type === "code_interpreter" && typeof tool.container !== "string"
    ? { type: tool.type, container: { type: "auto" } }
    : tool;
}
