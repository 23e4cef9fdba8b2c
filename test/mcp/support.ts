import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { NodeStreamableHTTPServerTransport, toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, legacyStatelessFallback, McpServer } from "@modelcontextprotocol/server";
import { onTestFinished } from "vitest";
import { z } from "zod";
import { API_KEY } from "../support/api.js";

export const REVISIONS = ["2026-07-28", "older"];

/** The official client. With `onQuestion` it declares elicitation; with `manual` the test makes each round itself. */
export async function connect(transport, { revision = "2026-07-28", onQuestion = undefined, manual = false } = {}) {
  const client = new Client(
    { name: "tests", version: "1" },
    {
      ...(revision !== "older" && { versionNegotiation: { mode: { pin: revision } } }),
      capabilities: onQuestion || manual ? { elicitation: {} } : {},
    },
  );
  if (onQuestion) client.setRequestHandler("elicitation/create", ({ params }) => onQuestion(params));
  await client.connect(transport);
  onTestFinished(() => client.close());

  const call = (name, args = {}, options = {}) => client.callTool({ name, arguments: args }, options);
  const use = async (name, args?) => {
    const result = await call(name, args);
    if (result.isError) throw new Error(result.content[0].text);
    return result.structuredContent;
  };
  return {
    client,
    call,
    use,
    create: async (options?) => (await use("create_container", options)).id,
    run: async (container_id, command) => (await use("shell", { container_id, commands: [command] })).output[0],
  };
}

export const overHttp = ({ baseUrl }, key = API_KEY) =>
  new StreamableHTTPClientTransport(new URL("/mcp", baseUrl), {
    requestInit: { headers: { authorization: `Bearer ${key}` } },
  });

export const APPROVE = { action: "accept", content: { approve: true } };

const filesUnder = (dir) =>
  readdirSync(dir, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name));

export const everythingIn = (dataDir) =>
  filesUnder(dataDir)
    .map((path) => readFileSync(path, "latin1"))
    .join("");

/**
 * An MCP server on loopback. `/mcp` speaks every revision, `/older` only the older ones, `/sessions` those with sessions,
 * and the rest misbehave.
 */
export async function startNotesServer() {
  const seen = { notes: [], requests: [], hanging: 0, sessions: new Map() };
  const said = (text) => ({ content: [{ type: "text", text }] });
  const notesServer = ({ requestInfo }) => {
    const server = new McpServer({ name: "notes", version: "1" });
    const inputSchema = z.object({ text: z.string() });
    server.registerTool("add", { description: "Adds a note.", inputSchema }, ({ text }) =>
      said(`note ${seen.notes.push(text)}`),
    );
    server.registerTool("notes.read", { annotations: { readOnlyHint: true } }, () => said(seen.notes.join()));
    server.registerTool("fail", {}, () => ({
      ...said(`No access with ${requestInfo.headers.get("authorization")}`),
      isError: true,
    }));
    server.registerTool("flood", { inputSchema: z.object({ size: z.int() }) }, ({ size }) => said("x".repeat(size)));
    server.registerTool("hang", {}, async ({ mcpReq }) => {
      seen.hanging++;
      await once(mcpReq.signal, "abort");
      seen.hanging--;
      return said("late");
    });
    return server;
  };
  const inSession = async (request, response) => {
    const id = request.headers["mcp-session-id"];
    if (id) return seen.sessions.get(id)?.handleRequest(request, response) ?? response.writeHead(404).end();
    const transport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (newId) => void seen.sessions.set(newId, transport),
    });
    await notesServer({}).connect(transport);
    await transport.handleRequest(request, response);
  };
  const routes = {
    "/sessions": inSession,
    "/mcp": toNodeHandler(createMcpHandler(notesServer)),
    "/older": toNodeHandler({ fetch: legacyStatelessFallback(notesServer) }),
    "/moved": (_, response) => response.writeHead(307, { location: "/mcp" }).end(),
    "/locked": (request, response) => response.writeHead(401).end(JSON.stringify(request.headers)),
  };
  const http = createServer((request, response) => {
    seen.requests.push({ path: request.url, headers: request.headers });
    routes[request.url](request, response);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${http.address().port}`;
  return {
    seen,
    host,
    urlOf: (path) => `http://${host}${path}`,
    paths: Object.keys(routes),
    close() {
      http.close();
      http.closeAllConnections();
    },
  };
}
