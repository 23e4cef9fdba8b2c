import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { errors } from "../../src/protocol/errors.js";
import { failureOf, requestWith, routerWith, step, upstreamForFile } from "../support/models.js";
import { shellStep, startScriptedUpstream } from "../support/scripted-upstream.js";

const upstream = await upstreamForFile();
const modelWith = (settings = {}) => routerWith({ upstream_url: upstream.url, ...settings }).resolve("m");
const said = (message: string, fields = {}) => ({ error: { message, ...fields } });

function refusedWith(status: number, body: unknown, settings = {}, headers = {}) {
  upstream.script({ error: { status, body, headers } });
  return failureOf(step(modelWith(settings)));
}

test.each([
  ["OpenAI", 400, said("Too much.", { code: "context_length_exceeded" })],
  ["vLLM", 400, { object: "error", message: "This model's maximum context length is 4096 tokens.", code: 400 }],
  ["Anthropic", 400, said("prompt is too long: 300000 tokens")],
  ["Gemini", 400, [said("The input token count (9) exceeds the maximum number of tokens allowed (8).", { code: 400 })]],
  ["llama.cpp", 500, said("too big", { code: 500, type: "exceed_context_size_error" })],
  ["Ollama", 400, { error: "prompt too long" }],
  ["Ollama's runner", 400, said("the prompt is longer than the context length currently available to the model")],
  [
    "LM Studio",
    400,
    { error: "Trying to keep the first 9 tokens when context the overflows. Context length of only 8" },
  ],
  ["LM Studio's llama.cpp", 400, said("Cannot truncate prompt with n_keep (5321) >= n_ctx (4096)")],
  ["vLLM, with no room to answer", 400, said("max_tokens must be at least 1, got -904.")],
  ["GitHub", 413, said("Request body too large for gpt-4o model. Max size: 8000 tokens.")],
  ["OpenAI, with tools", 400, said("The maximum context length is 8 tokens. Shorten the function descriptions.")],
  ["Mistral", 400, { message: "Prompt contains 9 tokens, too large for model with 8 maximum context length" }],
  ["TGI", 422, { error: "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8" }],
  ["Bedrock", 400, { message: "Input is too long for requested model." }],
  ["Groq", 400, said("Please reduce the length of the messages or completion.")],
  ["Moonshot", 400, said("Invalid request: Your request exceeded model token limit: 8")],
  ["DashScope", 400, said("Range of input length should be [1, 8]")],
  ["OpenRouter", 400, said("Provider returned error", { metadata: { raw: "input exceeds the context window" } })],
])("knows a full context in the words of %s", async (_name, status, body) => {
  expect(await refusedWith(status, body)).toMatchObject({ status: 400, code: "context_length_exceeded" });
});

test.each([
  "context deadline exceeded (Client.Timeout or context cancellation while reading body)",
  "Max retries exceeded: context canceled",
  "tool_call_id exceeds maximum length of 40",
  "Tool description exceeds maximum length of 1024",
])("%j is no full context", async (words) => {
  expect((await refusedWith(400, said(words))).code).toBe("upstream_refused");
});

test.each([
  [
    400,
    said("Rate limit reached: the prompt is too long for your tokens per minute"),
    429,
    "rate_limit_exceeded",
    "Retry",
  ],
  [429, said("You exceeded your quota", { code: "insufficient_quota" }), 429, "insufficient_quota", "used up"],
  [
    400,
    said('"auto" tool choice requires --enable-auto-tool-choice'),
    400,
    "tools_not_supported",
    "--tool-call-parser",
  ],
  [500, said("tools param requires --jinja flag"), 400, "tools_not_supported", "Start llama-server with --jinja"],
  [400, said("gemma:2b does not support tools"), 400, "tools_not_supported", "Choose a model"],
  [404, said("model 'm' not found"), 400, "model_not_found", "/v1/models"],
  [400, said("filtered", { code: "content_filter" }), 400, "content_filter", "content filter"],
  [401, said("Incorrect API key"), 502, "upstream_key_refused", "SHELLYARD_UPSTREAM_KEY"],
  [400, [said("Please pass a valid API key")], 502, "upstream_key_refused", "SHELLYARD_UPSTREAM_KEY"],
  [403, said("Region not allowed"), 502, "upstream_key_refused", "Region not allowed"],
  [401, { error: errors.badKey().body }, 502, "upstream_is_shellyard", "SHELLYARD_UPSTREAM_URL"],
  [422, { detail: [{ msg: "bad temperature" }] }, 400, "upstream_refused", "bad temperature"],
  [
    400,
    said("Failed to call a function.", { code: "tool_use_failed" }),
    502,
    "tool_call_not_parsed",
    "could not parse",
  ],
  [400, said("'user': string too long. Expected maximum length 64"), 400, "upstream_refused", "string too long"],
  [503, "warming up", 502, "upstream_error", "warming up"],
])("explains a %i with %j", async (status, body, ours, code, words) => {
  expect(await refusedWith(status, body)).toMatchObject({
    status: ours,
    code,
    message: expect.stringContaining(words),
  });
});

test("names the missing /v1", async () => {
  const failure = await failureOf(step(modelWith({ upstream_url: upstream.url.replace("/v1", "") })));
  expect(failure.message).toContain(`SHELLYARD_UPSTREAM_URL, which usually ends in /v1: ${upstream.url}.`);
});

test("says when the server has no Responses route, sends a web page, or redirects", async () => {
  expect((await refusedWith(404, "", { upstream_api: "responses" })).message).toContain("SHELLYARD_UPSTREAM_API");
  expect((await refusedWith(200, "<html>", {}, { "content-type": "text/html" })).message).toContain("a web page");
  const location = `${upstream.url}/elsewhere`;
  expect((await refusedWith(308, "", {}, { location })).message).toContain(`redirects to ${location}`);
  expect(upstream.lookups).toEqual([]);
});

test("names a server that is not running", async () => {
  const gone = await startScriptedUpstream();
  await gone.close();
  const failure = await failureOf(step(modelWith({ upstream_url: gone.url })));
  expect(failure).toMatchObject({
    status: 502,
    message: expect.stringMatching(/ECONNREFUSED.*SHELLYARD_UPSTREAM_URL/),
  });
});

test("a kept connection that the server has closed costs no retry", async () => {
  const model = modelWith();
  upstream.script({ error: { status: 400, body: "" } }, { drop: true }, { text: "ok" });
  await failureOf(step(model));
  expect((await step(model)).text).toBe("ok");
});

test("no secret is in an error, even when the server repeats it", async () => {
  const url = `${upstream.url.replace("//", "//me:s3cret-a@")}?api_key=s3cret-b`;
  const upstreams = [{ name: "u", url, key: "s3cret-c", headers: { "X-Token": "s3cret-d" } }];
  for (const status of [400, 401, 500]) {
    const failure = await refusedWith(status, said("s3cret-a s3cret-b s3cret-c s3cret-d"), { upstreams });
    expect(failure.message).toContain(upstream.url);
    expect(inspect(failure, { depth: null })).not.toContain("s3cret");
  }
});

describe.each(["chat", "responses"])("over %s", (upstream_api) => {
  const retrying = (settings = {}) => modelWith({ upstream_api, upstream_retries: 2, ...settings });
  const busy = (status: number, wait = "0") => ({
    error: { status, body: said("busy"), headers: { "retry-after": wait } },
  });

  test("retries until the model answers", async () => {
    upstream.script(busy(429), busy(503), { text: "ok" });
    expect((await step(retrying())).text).toBe("ok");
  });

  test("gives up after upstream_retries", async () => {
    upstream.respondWith(() => busy(500));
    expect((await failureOf(step(retrying()))).code).toBe("upstream_error");
    expect(upstream.requests).toHaveLength(3);
  });

  test("does not retry a refusal, and passes a long Retry-After on", async () => {
    upstream.script(busy(400), busy(429, "600"));
    expect((await failureOf(step(retrying()))).status).toBe(400);
    expect(await failureOf(step(retrying()))).toMatchObject({ status: 429, retryAfterSeconds: 600 });
  });

  test("retries a call that broke off, and reports only the second", async () => {
    upstream.script({ ...shellStep("first"), drop: true }, shellStep("second"));
    expect((await step(retrying())).calls).toMatchObject([{ arguments: '{"commands":["second"]}' }]);
  });

  test("does not retry once text has been given", async () => {
    upstream.script({ text: "half", drop: true }, { text: "again" });
    expect((await failureOf(step(retrying()))).code).toBe("upstream_cut_off");
    expect(upstream.requests).toHaveLength(1);
  });

  test.each([
    ["before", {}],
    ["during", { text: "half" }],
  ])("ends a silence %s the answer", async (_when, start) => {
    upstream.script({ ...start, hang: true });
    const failure = await failureOf(step(modelWith({ upstream_api, upstream_timeout_ms: 500 })));
    expect(failure).toMatchObject({ status: 504, message: expect.stringContaining("upstream_timeout_ms") });
    await expect.poll(() => upstream.requests[0].aborted).toBe(true);
  });

  test.each([
    ["before the answer", { hang: true as const }, true],
    ["during the answer", { text: "half", hang: true as const }, true],
    ["in the wait before a retry", busy(429, "59"), false],
  ])("the signal ends a step %s", async (_when, scripted, hangsUp) => {
    upstream.script(scripted);
    const controller = new AbortController();
    const failure = failureOf(step(retrying(), {}, controller.signal));
    await expect.poll(() => upstream.requests.length).toBe(1);
    controller.abort();
    expect((await failure).code).toBe("cancelled");
    await expect.poll(() => upstream.requests.map((request) => request.aborted)).toEqual([hangsUp]);
  });

  test("a reader that stops early ends the upstream's request", async () => {
    upstream.script({ text: "half", hang: true });
    for await (const _ of retrying().step(requestWith(), new AbortController().signal)) break;
    await expect.poll(() => upstream.requests[0].aborted).toBe(true);
  });
});
