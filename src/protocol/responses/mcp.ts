import * as z from "zod";
import { objectId } from "../common.js";

/** The Responses API's `mcp` tool, with which Shellyard is the client of another server, and its items. */

export const serverLabel = z
  .string()
  .regex(/^[A-Za-z][\w-]{0,63}$/, "a label is at most 64 letters, digits, - and _, and starts with a letter");

const toolFilter = z.object({ tool_names: z.array(z.string()).nullish(), read_only: z.boolean().nullish() });
export type McpToolFilter = z.infer<typeof toolFilter>;

const TRANSPORT_HEADER = /^(host|connection|upgrade|expect|te|keep-alive|transfer-encoding|content-.*|mcp-.*)$/i;

const headerName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/, "not a valid name for a header")
  .refine((name) => !TRANSPORT_HEADER.test(name), "Shellyard sets this header itself");

/** Checked here because `fetch` would quote a bad value in its error. */
const headerValue = z
  .string()
  .max(16_384)
  .regex(/^[\t -~]*$/, "a header holds one line of printable ASCII");

export const mcpTool = z.object({
  type: z.literal("mcp"),
  connector_id: z.null("OpenAI's connectors are not supported; give the 'server_url' of an MCP server").optional(),
  tunnel_id: z.null("OpenAI's tunnels are not supported; give the 'server_url' of an MCP server").optional(),
  server_label: serverLabel,
  server_url: z.string().pipe(z.url({ protocol: /^https?$/, error: "expected an http or https URL" })),
  server_description: z.string().nullish(),
  headers: z.record(headerName, headerValue).nullish(),
  authorization: headerValue.nullish(),
  allowed_tools: z.union([z.array(z.string()), toolFilter]).nullish(),
  require_approval: z
    .union([
      z.string().pipe(z.enum(["always", "never"])),
      z.object({ always: toolFilter.nullish(), never: toolFilter.nullish() }),
    ])
    .nullish(),
});
export type McpTool = z.infer<typeof mcpTool>;

const listedTool = z.object({
  name: z.string(),
  description: z.string().nullish(),
  input_schema: z.record(z.string(), z.unknown()).nullish(),
  annotations: z.record(z.string(), z.unknown()).nullish(),
});
export type ListedTool = z.infer<typeof listedTool>;

export const mcpListTools = z.object({
  type: z.literal("mcp_list_tools"),
  id: objectId.nullish(),
  server_label: z.string(),
  tools: z.array(listedTool).default([]),
});

const callError = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["mcp_protocol_error", "http_error"]), code: z.int(), message: z.string() }),
  z.object({ type: z.literal("mcp_tool_execution_error"), content: z.unknown() }),
]);

export const mcpCall = z.object({
  type: z.literal("mcp_call"),
  id: objectId,
  status: z.enum(["in_progress", "calling", "completed", "incomplete", "failed"]).nullish(),
  server_label: z.string(),
  name: z.string(),
  arguments: z.string(),
  approval_request_id: objectId.nullish(),
  output: z.string().nullish(),
  /** Older SDKs know it as text. */
  error: z.union([z.string(), callError]).nullish(),
});
export type McpOutcome = Pick<z.infer<typeof mcpCall>, "output" | "error">;
