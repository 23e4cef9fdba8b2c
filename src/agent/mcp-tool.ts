import { z } from "zod";
import { textContent } from "../models/model.js";
import type { ListedTool, McpOutcome } from "../protocol/mcp.js";
import { sha256 } from "../util/seal.js";
import type { McpAction, ToolResult } from "./events.js";
import { parseArguments, type Tool } from "./tool.js";

const MAX_NAME_LENGTH = 64;
const DIGEST_LENGTH = 8;

/**
 * Returns the name under which the model sees an MCP tool. A name that upstreams would refuse is shortened and gets a
 * digest.
 */
export function mcpFunctionName(serverLabel: string, name: string): string {
  const whole = `mcp_${serverLabel}__${name}`;
  const fitted = whole.replace(/[^\w-]/g, "_");
  if (fitted === whole && whole.length <= MAX_NAME_LENGTH) return whole;
  return `${fitted.slice(0, MAX_NAME_LENGTH - DIGEST_LENGTH - 1)}_${sha256(whole).slice(0, DIGEST_LENGTH)}`;
}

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
