import { once } from "node:events";
import type { AddressInfo } from "node:net";
import express from "express";
import OpenAI from "openai";
import { afterAll, expect, test } from "vitest";
import { passThroughRoutes } from "../../src/api/pass-through.js";
import { Requests } from "../../src/http/requests.js";
import { failureOf, routerWith, step, upstreamForFile } from "../support/models.js";

const upstream = await upstreamForFile();
const app = express();
const server = app.listen(0, "127.0.0.1");
await once(server, "listening");
afterAll(() => server.close().closeAllConnections());

const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
const models = routerWith({
  upstreams: [
    { name: "real", url: upstream.url, key: "upstream-key", aliases: { fast: "small" } },
    { name: "self", url: baseURL, models: ["circle"] },
    { name: "self-responses", url: baseURL, api: "responses", models: ["round"] },
  ],
});
app.use("/v1", express.json(), passThroughRoutes(models, new Requests()));
app.use((error, _request, response, _next) =>
  response.headersSent ? response.destroy() : response.status(error.status).json({ error: error.body }),
);

const client = new OpenAI({ baseURL, apiKey: "client-key", maxRetries: 0 });
const chat = { model: "fast", messages: [{ role: "user" as const, content: "hello" }] };

test("relays a completion with the alias rewritten and the upstream's key", async () => {
  upstream.script({ text: "hi" });
  expect((await client.chat.completions.create({ ...chat, seed: 4 })).choices[0].message.content).toBe("hi");
  expect(upstream.requests[0].body).toEqual({ ...chat, seed: 4, model: "small" });
  expect(upstream.requests[0].headers.authorization).toBe("Bearer upstream-key");
});

test("relays embeddings", async () => {
  const { data } = await client.embeddings.create({ model: "fast", input: ["a", "abc"] });
  expect(data.map(({ embedding }) => embedding)).toEqual([
    [1, 1],
    [3, 1],
  ]);
});

test("relays a stream as it comes, and hangs up when the client does", async () => {
  upstream.script({ text: "ab", hang: true });
  for await (const chunk of await client.chat.completions.create({ ...chat, stream: true })) {
    expect(chunk.choices[0].delta.content).toBe("a");
    break;
  }
  await expect.poll(() => upstream.requests[0].aborted).toBe(true);
});

test("hangs up when the client goes before the answer has begun", async () => {
  upstream.script({ hang: true });
  const controller = new AbortController();
  const call = failureOf(client.chat.completions.create(chat, { signal: controller.signal }));
  await expect.poll(() => upstream.requests.length).toBe(1);
  controller.abort();
  await call;
  await expect.poll(() => upstream.requests[0].aborted).toBe(true);
});

test("a stream that breaks upstream does not look complete", async () => {
  upstream.script({ text: "half", drop: true });
  const reply = await client.chat.completions.create({ ...chat, stream: true }).asResponse();
  await expect(reply.text()).rejects.toThrow();
});

test("a refused upstream key is not the client's 401", async () => {
  upstream.script({ error: { status: 401, body: { error: { message: "bad key" } } } });
  await expect(client.chat.completions.create(chat)).rejects.toMatchObject({
    status: 502,
    code: "upstream_key_refused",
  });
});

test.each(["literal", "unrouted", undefined])("refuses the model %s", async (model) => {
  await expect(client.post("/chat/completions", { body: { model } })).rejects.toMatchObject({
    status: 400,
    param: "model",
  });
});

test.each(["circle", "round"])("an upstream that is this server is an error, not a loop (%s)", async (name) => {
  expect((await failureOf(step(models.resolve(name)))).code).toBe("upstream_is_shellyard");
});
