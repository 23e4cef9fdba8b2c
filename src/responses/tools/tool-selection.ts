import { CODE_TOOL } from "../../agent/code-result.js";
import { mcpFunctionName } from "../../agent/mcp-tool.js";
import { SHELL_TOOL } from "../../agent/shell-tool.js";
import type { Tool } from "../../agent/tool.js";
import type { ToolChoice } from "../../models/model.js";
import { errors } from "../../protocol/errors.js";
import type { CreateResponseRequest } from "../../protocol/responses/responses.js";
import type { NamedTool } from "../../protocol/responses/tools.js";
import { type Warning, warnings } from "../../protocol/warnings.js";
import type { Settings } from "../../settings/schema.js";
import { isMissing, type OfferedTool, toolName } from "./declared-tools.js";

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

const noSuchTool = (param: string, type: string) =>
  errors.unsupported(
    param,
    `Shellyard does not support "${type}" as '${param}'. Remove it, or provide it as a function or an MCP server.`,
  );

/** Returns a warning for each hosted tool that Shellyard lacks. Throws instead if the operator or `tool_choice` says so. */
export function checkMissingTools(
  missing: string[],
  offered: OfferedTool[],
  request: CreateResponseRequest,
  settings: Settings,
): Warning[] {
  const [first] = missing;
  const isForced = request.tool_choice === "required" && offered.length === 0;
  if (!first || (settings.missing_tools === "warn" && !isForced)) return missing.map(warnings.toolLeftOut);
  const index = request.tools?.findIndex(isMissing) ?? -1;
  throw noSuchTool(index < 0 ? "input" : `tools[${index}].type`, first);
}

/** The names that a tool in `tool_choice` can stand for, the likeliest first. */
function spellings(tool: NamedTool): string[] {
  if (tool.type !== "function") return [toolName(tool)];
  // The AI SDK names a built-in tool as if it were a function.
  return [toolName(tool), tool.name, ...(tool.name === "code_interpreter" ? [CODE_TOOL] : [])];
}

/** The tools that the model is offered, and how it must choose among them. */
export function selectTools(
  request: CreateResponseRequest,
  tools: OfferedTool[],
): { offered: OfferedTool[]; toolChoice: ToolChoice } {
  const names = tools.map(toolName);
  assertDistinct(names);
  const known = new Set(names);

  const existing = (tool: NamedTool): string => {
    if (isMissing(tool)) throw noSuchTool("tool_choice", tool.type);
    const name = spellings(tool).find((each) => known.has(each));
    if (!name) throw errors.invalid("tool_choice", `'tool_choice' names '${toolName(tool)}', which is not in 'tools'.`);
    return name;
  };

  const choice = request.tool_choice ?? "auto";
  if (choice === "required" && tools.length === 0)
    throw errors.invalid("tool_choice", "'tool_choice' is 'required', but there are no 'tools'.");
  if (typeof choice === "string") return { offered: tools, toolChoice: choice };
  const only = (allowed: Set<string>) => tools.filter((tool) => allowed.has(toolName(tool)));
  if (choice.type === "allowed_tools") {
    if (choice.tools.some((tool) => tool.type === "mcp" && tool.name))
      throw errors.unsupported(
        "tool_choice",
        "To allow only some of an MCP server's tools, use the tool's own 'allowed_tools'.",
      );
    const present = choice.tools.filter((tool) => !isMissing(tool));
    const allowed = choice.mode === "required" && present.length === 0 ? choice.tools : present;
    return { offered: only(new Set(allowed.map(existing))), toolChoice: choice.mode };
  }
  const name = existing(choice);
  if (choice.type !== "mcp") return { offered: tools, toolChoice: { name } };
  if (!choice.name) return { offered: only(new Set([name])), toolChoice: "required" };
  return { offered: tools, toolChoice: { name: mcpFunctionName(choice.server_label, choice.name) } };
}
