import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { blockEventLoop } from "../support/event-loop.js";
import { failureOf, routerWith, step, upstreamForFile } from "../support/models.js";
import { chatChunk, DONE } from "../support/scripted-upstream.js";
import { reserve } from "../support/store.js";

const upstream = await upstreamForFile();
const modelWith = (settings = {}) => routerWith({ upstream_url: upstream.url, ...settings }).resolve("m");
const big = "x".repeat(100_000);

async function expectFailure(endless, settings, limit) {
  upstream.script({ endless });
  expect((await failureOf(step(modelWith(settings)))).message).toContain(limit);
  await expect.poll(() => upstream.requests[0].aborted).toBe(true);
}

test.for([
  ["comments", { chunk: ": ping\n\n" }, "chat"],
  ["empty chunks", { chunk: chatChunk({ role: "assistant", content: "" }) }, "chat"],
  ["white space before a whole reply", { chunk: " ", type: "application/json" }, "chat"],
  ["an error that never ends", { chunk: " ", status: 500 }, "chat"],
  ["reports of progress", { chunk: { type: "response.in_progress", response: { status: "queued" } } }, "responses"],
])("%s do not keep a step alive", ([, endless, upstream_api]) =>
  expectFailure({ ...endless, everyMs: 10 }, { upstream_timeout_ms: 200, upstream_api }, "upstream_timeout_ms"),
);

test("text that keeps coming ends at the limit on a step's time, and not at that on silence", () =>
  expectFailure(
    { chunk: chatChunk({ content: "a" }), everyMs: 10 },
    { upstream_timeout_ms: 1000, upstream_step_timeout_ms: 1500 },
    "upstream_step_timeout_ms",
  ));

test("time in which Shellyard itself is too busy to listen does not count against the model", async () => {
  upstream.respondWith(() => {
    blockEventLoop(2500);
    return { text: "ok" };
  });
  const model = modelWith({ upstream_timeout_ms: 2000, upstream_step_timeout_ms: 2000, upstream_retries: 0 });
  expect((await step(model)).text).toBe("ok");
});

test.for([
  ["text", { chunk: chatChunk({ content: big }) }],
  ["a call's arguments", { chunk: chatChunk({ tool_calls: [{ index: 0, function: { arguments: big } }] }) }],
  ["one line", { chunk: big }],
  ["a whole reply", { chunk: big, type: "application/json" }],
])("%s without end stops at the limit on size", ([, endless]) =>
  expectFailure(endless, { max_reply_size: "1m" }, "max_reply_size"),
);

test("an error without end is cut, and reported", () => expectFailure({ chunk: big, status: 500 }, {}, "status 500"));

test.for([0, 5])("a request is charged for the answer, not its framing (chunks %i ms apart)", async (chunkGapMs) => {
  const memory = reserve();
  const chunks = [...Array(50).fill(chatChunk({ content: "ab" })), chatChunk({}, "stop"), DONE];
  upstream.script({ chunks, chunkGapMs });
  await step(modelWith(), { memory });
  expect(memory.bytes).toBe(50 * (2 + 32));
});

const endingWith = (reason, usage?) => {
  upstream.script({ chunks: [chatChunk({ content: "half" }), { ...chatChunk({}, reason), usage }, DONE] });
  return step(modelWith());
};

test("a finish reason decides how the answer ends, and an unknown one gets a warning", async () => {
  expect(await failureOf(endingWith("insufficient_system_resource"))).toMatchObject({ code: "upstream_cut_off" });
  expect((await endingWith("SAFETY")).reason).toBe("content_filter");
  expect((await endingWith("eos_token")).events.map(({ type }) => type)).not.toContain("warning");
  expect((await endingWith("moon")).events.at(-2).warning.message).toContain("'moon'");
});

test.for([
  [
    { prompt_tokens: "12", completion_tokens: "3" },
    { input: 12, output: 3 },
  ],
  [
    { prompt_tokens: 12.4, completion_tokens: -5.5, total_tokens: 1e30 },
    { input: 12, output: 0 },
  ],
  [{ prompt_tokens: 1e30, completion_tokens: 3 }, { output: 1 }],
  ["none", { output: 1 }],
])("the usage %j is read as %j", async ([sent, read]) => {
  expect((await endingWith("stop", sent)).usage).toMatchObject(read);
});

async function startProxy() {
  const seen = [];
  const proxy = createServer((incoming, response) => {
    seen.push([incoming.url, incoming.headers["proxy-authorization"]]);
    if (!incoming.headers["proxy-authorization"]) return response.writeHead(407).end();
    const options = { method: incoming.method, headers: incoming.headers };
    incoming.pipe(
      request(`${upstream.url}/chat/completions`, options, (reply) =>
        reply.pipe(response.writeHead(200, reply.headers)),
      ),
    );
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => proxy.close().closeAllConnections());
  return { seen, address: `127.0.0.1:${proxy.address().port}` };
}

test("only an upstream that names a proxy goes through it, and a refusal names that setting", async () => {
  const { seen, address } = await startProxy();
  const router = routerWith({
    upstreams: [
      { name: "far", url: "http://models.test/v1", models: "far", proxy: `http://user:pass%40word@${address}` },
      { name: "anonymous", url: "http://models.test/v1", models: "anonymous", proxy: `http://${address}` },
      { name: "near", url: upstream.url, models: "near" },
    ],
  });
  upstream.respondWith(() => ({ text: "ok" }));
  for (const name of ["far", "near"]) expect((await step(router.resolve(name))).text).toBe("ok");
  expect(seen).toEqual([["http://models.test/v1/chat/completions", `Basic ${btoa("user:pass@word")}`]]);
  expect(router.secrets).toContain("pass@word");
  expect((await failureOf(step(router.resolve("anonymous")))).message).toContain(
    "the proxy of the upstream 'anonymous'",
  );
});
