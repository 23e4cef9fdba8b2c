import type { ToolDefinition } from "../model.js";

const MAX_LENGTH = 200;
/** What chat templates put before a name. */
const PREFIX = /^(?:assistant\s+)?(?:to=|call:)?(?:(?:functions?|tools?|default_api)[.:/=]\s*)*/i;
/** The markup, the call's number or the arguments that a parser has left on its end. */
const TAIL = /[<(>{\s"'`].*$|:\d+$/s;
const CHANNEL = /(?:json|commentary|analysis)+$/;

/** Returns a name with only its letters and digits, in lower case. */
export const looseName = (name: string): string => name.toLowerCase().replace(/[^a-z\d]/g, "");

/** Returns the one tool that a damaged name can mean. A name that the model made up means none. */
export function findTool(name: string, tools: ToolDefinition[]): ToolDefinition | undefined {
  const exact = tools.find((tool) => tool.name === name);
  if (exact || name.length > MAX_LENGTH) return exact;

  const cleaned = name
    .replace(/^[\s"'`]+/, "")
    .replace(PREFIX, "")
    .replace(TAIL, "");
  const loose = looseName(cleaned);
  const readings: ((toolName: string) => boolean)[] = [
    (toolName) => toolName === cleaned,
    (toolName) => looseName(toolName) === loose,
    (toolName) => looseName(toolName) === loose.replace(CHANNEL, ""),
    // Some servers repeat the name in each piece of a stream.
    (toolName) => cleaned === toolName.repeat(2),
    // The model has left out the namespace, or the MCP server's label.
    (toolName) => toolName.endsWith(`__${cleaned}`),
    () => name.trim() === "",
  ];
  const found = readings.map((fits) => tools.filter((tool) => fits(tool.name))).find(({ length }) => length > 0);
  return found?.length === 1 ? found[0] : undefined;
}
