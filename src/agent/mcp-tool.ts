import * as z from "zod";
import { textContent } from "../models/model.js";
import type { ListedTool, McpOutcome } from "../protocol/responses/mcp.js";
import type { McpAction, ToolResult } from "./events.js";
import { parseArguments, type Tool } from "./tool.js";
import { fitName } from "./tool-names.js";

/** Returns the name under which the model sees an MCP tool. */
export const mcpFunctionName = (serverLabel: string, name: string): string => fitName(`mcp_${serverLabel}__${name}`);

/** One tool of an MCP server, which checks the arguments against its own schema. */
export const remoteTool = ({ description, input_schema }: ListedTool, action: Omit<McpAction, "arguments">): Tool => ({
  hosted: true,
  definition: {
    name: mcpFunctionName(action.serverLabel, action.name),
    description: description ?? undefined,
    parameters: { properties: {}, ...input_schema },
  },
  parse: (argumentsJson) => ({
    ...action,
    arguments: parseArguments(z.record(z.string(), z.unknown()), argumentsJson),
  }),
});

export const mcpResult = ({ output, error }: McpOutcome): ToolResult => ({
  content: textContent(error ? `Error: ${describeError(error)}` : (output ?? UNKNOWN) || "[The tool gave no output.]"),
  mcpOutcome: { output, error },
});

const UNKNOWN = "[The result of this call is unknown. It may have taken effect.]";

function describeError(error: NonNullable<McpOutcome["error"]>): string {
  if (typeof error === "string") return error;
  if (error.type !== "mcp_tool_execution_error") return error.message;
  const parts = z.array(z.object({ text: z.string() })).safeParse(error.content).data;
  return parts?.map(({ text }) => text).join("\n") ?? JSON.stringify(error.content ?? null);
}
