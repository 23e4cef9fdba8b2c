import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Caller } from "../access/caller.js";
import { errors } from "../protocol/errors.js";
import type { McpDeps } from "./connection.js";
import { mcpServer } from "./mcp-server.js";

/** Serves the client at the other end of stdin and stdout, until `stopAsked` resolves or the client has gone. */
export async function serveOverStdio(deps: McpDeps, caller: Caller, stopAsked: Promise<unknown>) {
  const { stdin, stdout } = process;
  const clientGone = new Promise((resolve) => {
    stdin.once("end", resolve).once("close", resolve);
    stdout.on("error", resolve);
  });
  const serving = new AbortController();
  const server = serveStdio(() => mcpServer({ deps, caller, signal: serving.signal }), {
    transport: new StdioServerTransport(stdin, stdout, { maxBufferSize: caller.settings.max_body_size }),
    onerror: (error) => deps.log.warn(error.message),
  });

  await Promise.race([stopAsked, clientGone]);
  serving.abort(errors.cutOff());
  await server.close();
}
