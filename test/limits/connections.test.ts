import { on, once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { API_KEY, collect } from "../support/api.js";
import { chatChunk } from "../support/scripted-upstream.js";
import { stall } from "../support/stalls.js";
import { cappedServer } from "./support.js";

const words = (bytes) => "word ".repeat(bytes / 5);

async function connect({ baseUrl }) {
  const socket = new WebSocket(`${baseUrl.replace("http", "ws")}/responses`, {
    headers: { authorization: `Bearer ${API_KEY}` },
  });
  onTestFinished(() => socket.terminate());
  await once(socket, "open");
  async function ask(request) {
    const messages = on(socket, "message");
    socket.send(JSON.stringify({ type: "response.create", model: "m", store: false, ...request }));
    for await (const [data] of messages) {
      const event = JSON.parse(data);
      if (["response.completed", "error"].includes(event.type)) return event.response ?? event;
    }
  }
  return { socket, ask };
}

async function smallServer(...flags) {
  const server = await cappedServer("--request-memory", "8m", ...flags);
  server.upstream.respondWith(({ model }) => (model === "silent" ? { hang: true } : { text: "ok" }));
  const hasRoom = async () => (await server.send("POST", "/responses", { model: "m", input: words(3.9e6) })).ok;
  return { ...server, hasRoom };
}

test("a client that pipelines requests and leaves holds no memory", async () => {
  const { baseUrl, upstream, hasRoom } = await smallServer();
  for (let round = 1; round <= 3; round++) {
    const socket = await stall(baseUrl, "POST", "/responses", {
      body: JSON.stringify({ model: "silent", input: "go" }),
    });
    const body = JSON.stringify({ items: [{ role: "user", content: words(3e6) }] });
    socket.write(
      `POST /v1/conversations HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ${API_KEY}\r\ncontent-length: ${body.length}\r\n\r\n${body}`,
    );
    await expect.poll(() => upstream.requests).toHaveLength(round);
    socket.resetAndDestroy();
  }
  expect(await hasRoom()).toBe(true);
});

test("idle WebSockets take no room from requests, and the oldest of their responses is forgotten first", async () => {
  const server = await smallServer();
  const idle = [];
  for (let count = 0; count < 3; count++) {
    const { ask } = await connect(server);
    idle.push({ ask, previous_response_id: (await ask({ input: words(3.5e6) })).id });
  }
  expect(await server.hasRoom()).toBe(true);
  const goOn = ({ ask, previous_response_id }) => ask({ previous_response_id, input: "more" });
  expect((await goOn(idle[0])).error.code).toBe("previous_response_not_found");
  expect((await goOn(idle[2])).status).toBe("completed");
});

test("an unfinished WebSocket message needs room, and is dropped if it stalls", async () => {
  const server = await smallServer("--client-timeout-ms", "3000");
  const closings = [];
  for (let count = 0; count < 2; count++) {
    const { socket } = await connect(server);
    closings.push(new Promise((resolve) => socket.on("error", () => {}).on("close", () => resolve(count))));
    await new Promise((resolve) => socket.send(Buffer.alloc(20e6), { fin: false }, resolve));
  }
  expect(await Promise.race(closings)).toBe(1);
  await Promise.all(closings);
});

test("a history that is longer than the window is still stored whole, and compacted with all its user messages", async () => {
  const server = await smallServer("--context-window", "2000");
  const { ask } = await connect(server);
  let previous_response_id;
  for (let turn = 1; turn <= 10; turn++)
    previous_response_id = (await ask({ previous_response_id, input: words(4000), store: turn === 10 })).id;
  expect(await collect(server.client.responses.inputItems.list(previous_response_id))).toHaveLength(19);
  expect((await server.client.responses.compact({ model: "m", previous_response_id })).output).toHaveLength(11);
});

test("a relayed stream ends if it brings only keep-alives, and goes on while it brings text", async () => {
  const { send, upstream, printed } = await cappedServer(
    "--upstream-timeout-ms",
    "1000",
    "--upstream-step-timeout-ms",
    "2500",
  );
  const relayed = async (chunk) => {
    upstream.script({ endless: { chunk, everyMs: 50 } });
    await expect((await send("POST", "/chat/completions", { model: "m", stream: true })).text()).rejects.toThrow();
  };
  await relayed(": ping\n\n");
  await relayed(chatChunk({ content: "a" }));
  await expect.poll(() => printed.stderr).toMatch(/upstream_timeout_ms.*upstream_step_timeout_ms/s);
});
