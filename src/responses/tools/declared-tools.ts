import type * as z from "zod";
import { CODE_TOOL } from "../../agent/code-result.js";
import { flatName, type QualifiedName } from "../../agent/tool-names.js";
import { errors } from "../../protocol/errors.js";
import { MISSING_TYPES, type missingTool } from "../../protocol/responses/client-tools.js";
import type { Item } from "../../protocol/responses/items.js";
import type { CreateResponseRequest } from "../../protocol/responses/responses.js";
import type { NamedTool, RequestedTool } from "../../protocol/responses/tools.js";

const MAX_TOOLS = 1000;

type MissingTool = z.infer<typeof missingTool>;

/** A tool that the model can be offered. The tools of a namespace each stand alone. */
export type OfferedTool = Exclude<RequestedTool, { type: "namespace" } | MissingTool> &
  Pick<QualifiedName, "namespace">;

export const isMissing = (tool: { type: string }): tool is MissingTool =>
  MISSING_TYPES.some((type) => type === tool.type);

/** An MCP server stands for all of its tools, whose names are not known until it is asked. */
export function toolName(tool: NamedTool): string {
  switch (tool.type) {
    case "mcp":
      return `mcp:${tool.server_label}`;
    case "function":
    case "custom":
      return flatName(tool);
    case "code_interpreter":
      return CODE_TOOL;
    default:
      return tool.type;
  }
}

export function flattenTools(tools: RequestedTool[]): OfferedTool[] {
  return tools.flatMap((tool): OfferedTool[] => {
    // A search by the server has nothing to find, because every declared tool is offered from the start.
    if (isMissing(tool) || (tool.type === "tool_search" && tool.execution !== "client")) return [];
    if (tool.type !== "namespace") return [tool];
    const { name: namespace, description: about } = tool;
    return tool.tools.map((member, index) => ({
      ...member,
      namespace,
      // What the namespace is for is said once.
      description: [index === 0 && about, member.description].filter(Boolean).join("\n\n") || null,
    }));
  });
}

/** Returns the request's tools, followed by those that items of its history add. */
export function declaredTools(
  request: CreateResponseRequest,
  items: Item[],
): { tools: OfferedTool[]; missing: string[] } {
  const added = items
    .filter((item) => item.type === "additional_tools" || item.type === "tool_search_output")
    .flatMap((item) => item.tools);
  const own = flattenTools(request.tools ?? []);
  // A history can add a tool more than once, and the last form counts.
  const byName = new Map(flattenTools(added).map((tool) => [toolName(tool), tool]));
  for (const tool of own) byName.delete(toolName(tool));
  if (own.length + byName.size > MAX_TOOLS)
    throw errors.invalid("tools", `With those of namespaces and items, there are over ${MAX_TOOLS} tools. Send fewer.`);
  const missing = [...(request.tools ?? []), ...added].filter(isMissing).map(({ type }) => type);
  return { tools: [...own, ...byName.values()], missing: [...new Set(missing)] };
}
