import { McpServer } from "@modelcontextprotocol/server";
import { VERSION } from "../protocol/version.js";
import type { Connection } from "./connection.js";
import { addContainerTools } from "./container-tools.js";
import { addFileTools } from "./file-tools.js";
import { addShellTool } from "./shell-tool.js";

const INSTRUCTIONS =
  "Runs shell commands in Linux containers. Call create_container once, and pass its id to the other tools.";

/** Shellyard as an MCP server. It holds no state: a container is known by the id that each call names. */
export function mcpServer(connection: Connection): McpServer {
  const server = new McpServer(
    { name: "shellyard", version: VERSION },
    {
      instructions: INSTRUCTIONS,
      capabilities: { tools: { listChanged: false } },
      inputRequired: { roundTimeoutMs: connection.caller.settings.approval_timeout_ms },
    },
  );
  for (const add of [addContainerTools, addShellTool, addFileTools]) add(server, connection);
  return server;
}
