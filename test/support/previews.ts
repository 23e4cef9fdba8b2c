import { once } from "node:events";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { vi } from "vitest";
import { startProcess } from "./processes.js";

/** It answers with what it was sent. A WebSocket is greeted with "hi". */
const ECHO = `
const server = require("http").createServer(async (request, response) => {
  const { method, url, headers } = request;
  if (url === "/page") return response.setHeader("content-type", "text/html").end("<h1>Inside</h1>");
  if (url === "/stream") return response.write("first");
  if (url === "/garbage") return request.socket.end("no HTTP");
  if (url === "/raw") return request.socket.end(Buffer.from(headers["x-answer"], "base64"));
  if (url === "/cookies") response.setHeader("set-cookie", ["a=1; Domain=localhost; Path=/", "shellyard-preview=x"]);
  console.log(method, url);
  let bytes = 0;
  for await (const chunk of request) bytes += chunk.length;
  response.end(JSON.stringify({ method, url, headers, bytes }));
});
server.on("upgrade", ({ url, headers }, socket) => {
  console.log("WS", url);
  if (url === "/silent") return socket.on("error", () => {}).on("end", () => console.log("left")).resume();
  const key = headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const accept = require("crypto").createHash("sha1").update(key).digest("base64");
  socket.write("HTTP/1.1 101 OK\\r\\nconnection: Upgrade\\r\\nupgrade: websocket\\r\\nsec-websocket-accept: " + accept + "\\r\\n\\r\\n");
  socket.on("error", () => {}).write(Buffer.from([0x81, 2, 104, 105]));
});
for (const port of process.argv.slice(1)) require("net").createServer((socket) => server.emit("connection", socket)).listen(port);
`;

export async function startEcho(server, id, ...ports) {
  const process = await startProcess(server, id, { command: `node -e "$ECHO" ${ports.join(" ")}`, env: { ECHO } });
  await waitForPort(server, id, ports.at(-1));
  return process;
}

export const waitForPort = ({ client }, id, port) =>
  vi.waitUntil(async () => (await client.get(`/containers/${id}/ports/${port}`)).open, { timeout: 60_000 });

export const makePreview = ({ client }, id, port, more = {}) =>
  client.post(`/containers/${id}/previews`, { body: { port, ...more } });

/** Sends a request for a preview's host to a server's own address, since only browsers resolve such names. */
export async function openPreview({ baseUrl }, { url }, path, { headers = {}, method = "GET", body } = {}) {
  const { hostname, port } = new URL(baseUrl);
  const call = request({
    hostname,
    port,
    path,
    method,
    headers: { host: new URL(url).host, ...headers },
    agent: false,
  });
  return (await once(call.end(body), "response"))[0];
}

/** The same with the token in its header, and the answer read. */
export async function visit(server, preview, path = "/", { headers, ...options } = {}) {
  const all = headers ?? { "x-shellyard-preview-token": preview.token };
  const answer = await openPreview(server, preview, path, { ...options, headers: all });
  const body = await text(answer);
  return {
    status: answer.statusCode,
    headers: answer.headers,
    body,
    ...(body.startsWith("{") && { json: JSON.parse(body) }),
  };
}
