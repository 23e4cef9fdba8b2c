import { once } from "node:events";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { WebSocket } from "ws";
import { Shellyard } from "../../src/client/index.js";
import { API_KEY } from "./api.js";

/** Starts a process, and gives short ways to its routes. */
export async function startProcess({ client }, containerId, body) {
  const started = await client.post(`/containers/${containerId}/processes`, { body });
  const path = `/containers/${containerId}/processes/${started.id}`;
  const output = (query = {}) => client.get(`${path}/output`, { query });
  return {
    ...started,
    path,
    output,
    post: (action, body) => client.post(`${path}/${action}`, { body }),
    prints: (wanted) => expect.poll(async () => (await output()).text).toContain(wanted),
    async ended() {
      await expect.poll(async () => (await client.get(path)).status).toBe("ended");
      return client.get(path);
    },
  };
}

/** Resolves with the open socket and what it receives, or with the refusal. */
export function attachTo(
  { baseUrl, key = API_KEY },
  path,
  { protocols = [], headers = { authorization: `Bearer ${key}` } } = {},
) {
  const socket = new WebSocket(`${baseUrl}${path}`, protocols, { headers }).on("error", () => {});
  onTestFinished(() => socket.terminate());
  const [pieces, notices] = [[], []];
  socket.on("message", (data, isBinary) => (isBinary ? pieces.push(data) : notices.push(JSON.parse(data))));
  const closed = new Promise((resolve) => socket.on("close", (code, reason) => resolve([code, String(reason)])));
  return Promise.race([
    once(socket, "open").then(() => ({ socket, closed, notices, bytes: () => Buffer.concat(pieces) })),
    once(socket, "unexpected-response").then(async ([, answer]) => ({
      status: answer.statusCode,
      ...(await json(answer)),
    })),
  ]);
}

export function boxOf({ baseUrl, key = API_KEY }, id) {
  const yard = Shellyard.connect({ baseUrl, apiKey: key });
  onTestFinished(() => yard.close());
  return yard.get(id);
}
