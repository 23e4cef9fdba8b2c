import type { Caller } from "../access/caller.js";
import type { Answer } from "../http/route.js";
import type { McpDeps } from "./connection.js";

/** `/mcp`, for a request that has been authenticated. Each request gets a server of its own, which knows its caller. */
export function mcpEndpoint(deps: McpDeps): Answer {
  return async (request, response, signal) => {
    // Loaded on first use, as they are slow to load.
    const { toNodeHandler } = await import("@modelcontextprotocol/node");
    const { createMcpHandler } = await import("@modelcontextprotocol/server");
    const { mcpServer } = await import("./mcp-server.js");
    const caller: Caller = response.locals.caller;
    const handler = createMcpHandler(() => mcpServer({ deps, caller, signal, memory: response.locals.memory }), {
      // A stream has keep-alives, which a long command and a wait for an operator need.
      responseMode: "sse",
      onerror: (error) => deps.log.debug(error.message),
    });
    try {
      await toNodeHandler(handler)(request as Parameters<ReturnType<typeof toNodeHandler>>[0], response, request.body);
    } finally {
      await handler.close();
    }
  };
}
