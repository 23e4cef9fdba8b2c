import { expect, onTestFinished, test, vi } from "vitest";
import { failureOf, routerWith, step, upstreamForFile } from "../support/models.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";

const upstream = await upstreamForFile();
const { url } = upstream;

test("a model with no upstream names the setting, and literal does not stand in", async () => {
  const failure = await failureOf((async () => routerWith({}).resolve("gpt-5"))());
  expect(failure).toMatchObject({ status: 400, param: "model", code: "model_not_found" });
  expect(failure.message).toContain("SHELLYARD_UPSTREAM_URL");
});

test.each([
  ["gpt-5", "patterns", "gpt-5"],
  ["org/a.b:7b", "patterns", "org/a.b:7b"],
  ["org/axb:7b", "upstream", "org/axb:7b"],
  ["gpt-oss", "exact", "gpt-oss"],
  ["gpt-fast", "exact", "small"],
  ["constructor", "upstream", "constructor"],
])("routes %s to %s as %s", (name, owner, model) => {
  const upstreams = [
    { name: "patterns", url, models: ["gpt-*", "*/a.b:*"] },
    { name: "exact", url, models: "gpt-oss", aliases: { "gpt-fast": "small" } },
  ];
  expect(routerWith({ upstream_url: url, upstreams }).route(name)).toMatchObject({
    model,
    upstream: { settings: { name: owner } },
  });
});

test("reaches an Azure deployment with its header, query and key, and not the fallback's key", async () => {
  const azure = {
    name: "azure",
    url: url.replace("/v1", "/openai/deployments/prod/"),
    key_env: "AZURE_KEY",
    key_header: "api-key",
    query: { "api-version": "2024-10-21" },
    headers: { "X-Team": 7 },
    aliases: { "gpt-5": "prod" },
  };
  upstream.script({});
  await step(
    routerWith({ upstreams: [azure], upstream_url: url, upstream_key: "other" }, { AZURE_KEY: "k\n" }).resolve("gpt-5"),
  );
  expect(upstream.requests[0]).toMatchObject({
    path: "/openai/deployments/prod/chat/completions",
    query: azure.query,
    headers: { "api-key": "k", "x-team": "7" },
    body: { model: "prod" },
  });
  expect(upstream.requests[0].headers.authorization).toBeUndefined();
});

test.each([
  [[{ key_env: "ABSENT" }], /ABSENT.*not set/],
  [[{ key: "a", key_env: "B" }], /not both/],
  [[{ key: "one\ntwo" }], /not one line of ASCII/],
  [[{ native_shell: true }], /api: responses/],
  [[{ aliases: { literal: "m" } }], /built-in/],
  [[{}, {}], /Two upstreams/],
])("refuses the upstreams %j at the start", (entries, reason) => {
  expect(() => routerWith({ upstreams: entries.map((entry) => ({ name: "u", url, ...entry })) })).toThrow(reason);
});

test("lists literal, configured names and what the upstreams have, though one is dead", async () => {
  const dead = await startScriptedUpstream();
  await dead.close();
  const upstreams = [
    { name: "dead", url: dead.url, models: ["big", "x-*"], aliases: { fast: "small" } },
    { name: "narrow", url, models: ["y-*"] },
  ];
  const list = await routerWith({ upstream_url: url, upstreams }).list();
  expect(list.map(({ id, owned_by }) => `${owned_by}/${id}`)).toEqual([
    "shellyard/literal",
    "dead/fast",
    "dead/big",
    "upstream/scripted",
  ]);
});

async function serverWith(pages: object) {
  const server = await startScriptedUpstream();
  onTestFinished(() => server.close());
  Object.assign(server.pages, pages);
  return { server, router: routerWith({ upstream_url: server.url }) };
}

test.each([
  [
    "vLLM",
    {
      "/v1/models": {
        data: [
          { id: "other", max_model_len: 1 },
          { id: "m", max_model_len: 9000 },
        ],
      },
    },
    9000,
  ],
  ["llama.cpp", { "/props": { default_generation_settings: { n_ctx: 9000 } } }, 9000],
  ["Ollama, for a loaded model", { "/api/ps": { models: [{ name: "m:latest", context_length: 9000 }] } }, 9000],
  [
    "LM Studio",
    { "/api/v0/models": { data: [{ id: "m", max_context_length: 1, loaded_context_length: 9000 }] } },
    9000,
  ],
  [
    "Ollama, for a cloud model",
    { "/api/show": { remote_host: "https://cloud.test", model_info: { "qwen3.context_length": 9000 } } },
    9000,
  ],
  ["Ollama, for a Modelfile", { "/api/show": { parameters: "top_k   3\nnum_ctx   9000" } }, 9000],
  [
    "no server that names only the trained size",
    { "/api/show": { model_info: { "llama.context_length": 9 } } },
    undefined,
  ],
])("learns the context window from %s, and asks once", async (_name, pages, size) => {
  const { server, router } = await serverWith(pages);
  expect(await router.contextWindow("m")).toBe(size);
  server.script();
  expect(await router.contextWindow("m")).toBe(size);
  expect(server.lookups).toEqual([]);
});

test("asks again later for a context window that was unknown", async () => {
  const { server, router } = await serverWith({});
  await router.contextWindow("m");
  server.pages["/api/ps"] = { models: [{ name: "m", context_length: 4096 }] };
  vi.setSystemTime(Date.now() + 60_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(await router.contextWindow("m")).toBe(4096);
});

test("keeps the last context window while the server does not say", async () => {
  const { server, router } = await serverWith({ "/api/ps": { models: [{ name: "m", context_length: 4096 }] } });
  await router.contextWindow("m");
  server.pages["/api/ps"] = { models: [] };
  vi.setSystemTime(Date.now() + 600_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(await router.contextWindow("m")).toBe(4096);
});

test("a configured context window is not asked for", async () => {
  upstream.script();
  expect(await routerWith({ upstreams: [{ name: "u", url, context_window: 123 }] }).contextWindow("m")).toBe(123);
  expect(upstream.lookups).toEqual([]);
});
