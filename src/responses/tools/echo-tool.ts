import { withoutCredentials } from "../../mcp-client/credentials.js";
import type { RequestedTool } from "../../protocol/responses/tools.js";
import { requestedContainer } from "./container-request.js";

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
