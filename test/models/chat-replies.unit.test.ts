import { expect, test } from "vitest";
import { answered, failureOf, routerWith, step, upstreamForFile } from "../support/models.js";
import { chatChunk, DONE, shellStep } from "../support/scripted-upstream.js";

const upstream = await upstreamForFile();
const model = routerWith({ upstream_url: upstream.url }).resolve("m");

const [A, B] = ['{"commands":["a"]}', '{"commands":["b"]}'];
const piece = (fields: object, name: string | undefined, text: unknown) =>
  chatChunk({ tool_calls: [{ ...fields, function: { name, arguments: text } }] });
const end = (reason = "tool_calls") => chatChunk({}, reason);

function stream(...chunks: (object | string)[]) {
  upstream.script({ chunks });
  return step(model);
}

/** The assistant message and the first result that the upstream is shown in the next step. */
async function replayed(first: Awaited<ReturnType<typeof step>>) {
  upstream.script({});
  await step(model, { messages: answered(first) });
  return upstream.requests[0].body.messages.slice(1);
}

test.each([
  ["no index", [piece({ id: "1" }, "shell", A), piece({ id: "2" }, "shell", B)]],
  ["the same index", [piece({ index: 0, id: "1" }, "shell", A), piece({ index: 0, id: "2" }, "shell", B)]],
  ["empty ids and no index", [piece({ id: "" }, "shell", A), piece({ id: "" }, "shell", B)]],
  ["the same id", [piece({ index: 0, id: "1" }, "shell", A), piece({ index: 1, id: "1" }, "shell", B)]],
  ["objects for arguments", [piece({ index: 0 }, "shell", JSON.parse(A)), piece({ index: 1 }, "shell", JSON.parse(B))]],
  [
    "interleaved pieces",
    [
      piece({ index: 0 }, "shell", A.slice(0, 5)),
      piece({ index: 1 }, "shell", B),
      piece({ index: 0 }, undefined, A.slice(5)),
    ],
  ],
  [
    "pieces with no index",
    [piece({ id: "1" }, "shell", ""), piece({}, undefined, A), piece({ id: "2" }, "shell", ""), piece({}, "", B)],
  ],
  [
    "the name on every piece",
    [
      piece({ index: 0 }, "shell", A.slice(0, 5)),
      piece({ index: 0 }, "shell", A.slice(5)),
      piece({ index: 1 }, "shell", B),
    ],
  ],
])("tells two calls apart with %s", async (_name, chunks) => {
  const first = await stream(...chunks, end(), DONE);
  expect(first.calls.map((call) => [call.name, call.arguments])).toEqual([
    ["shell", A],
    ["shell", B],
  ]);

  const [message, ...results] = await replayed(first);
  const ids = message.tool_calls.map((call) => call.id);
  expect(new Set(ids.filter(Boolean)).size).toBe(2);
  expect(results.map((result) => result.tool_call_id)).toEqual(ids);
});

test("finds calls in a stream that finishes with stop", async () => {
  expect((await stream(piece({}, "shell", A), end("stop"), DONE)).calls).toHaveLength(1);
});

test("a call with no arguments has an empty object", async () => {
  expect((await stream(piece({}, "now", ""), end(), DONE)).calls[0].arguments).toBe("{}");
});

test("never reports the call that the limit cut off, even if it parses", async () => {
  const chunks = [piece({ index: 0 }, "shell", A), piece({ index: 1 }, "shell", B), end("length"), end("stop"), DONE];
  expect(await stream(...chunks)).toMatchObject({ reason: "length", calls: [{ arguments: A }] });
});

test("holds tool_choice none and parallel_tool_calls false against a server that ignores them", async () => {
  upstream.respondWith(() => ({ chunks: [piece({ index: 0 }, "shell", A), piece({ index: 1 }, "shell", B), DONE] }));
  expect((await step(model, { toolChoice: "none" })).calls).toEqual([]);
  expect((await step(model, { parallelToolCalls: false })).calls).toMatchObject([{ arguments: A }]);
});

const signed = (vendor: string) => ({ extra_content: { [vendor]: { thought_signature: "sig" } } });
test.each([
  ["on the call", "google", [piece(signed("google"), "shell", A)]],
  ["on the message", "vertex", [chatChunk({ ...signed("vertex"), tool_calls: [{ function: { name: "shell" } }] })]],
  ["in a delta of its own", "google", [piece({}, "shell", A), chatChunk(signed("google"))]],
  ["in a piece of its own", "google", [piece({}, "shell", A), chatChunk({ tool_calls: [signed("google")] })]],
])("returns a thought signature that came %s", async (_name, vendor, chunks) => {
  const [message] = await replayed(await stream(...chunks, end("stop"), DONE));
  expect(message.tool_calls).toMatchObject([signed(vendor)]);
});

test("returns LiteLLM's long id whole, and keeps it out of the call's own", async () => {
  const id = `call_1__thought__${"s".repeat(950)}`;
  const first = await stream(piece({ id }, "shell", A), end(), DONE);
  expect(first.calls[0].id.length).toBeLessThanOrEqual(64);
  expect(await replayed(first)).toMatchObject([{ tool_calls: [{ id }] }, { tool_call_id: id }]);
});

test.each([
  ["reasoning", "reasoning_content"],
  ["reasoning_content", "reasoning"],
])("reads the field %s, and returns only that", async (field, other) => {
  const first = await stream(chatChunk({ [field]: "hm" }), chatChunk({ content: "So" }), piece({}, "shell", A), DONE);
  expect(first.events.map(({ type }) => type)).toEqual(["reasoning", "reasoning.end", "text", "call", "finish"]);
  const [message] = await replayed(first);
  expect([message[field], message[other]]).toEqual(["hm", undefined]);
});

test("reads reasoning once when both fields hold it, and from a list of parts", async () => {
  const parts = [
    { type: "thinking", thinking: [{ type: "text", text: "b" }] },
    { type: "text", text: "c" },
  ];
  const reply = await stream(
    chatChunk({ reasoning: "a", reasoning_content: "a" }),
    chatChunk({ content: parts }),
    DONE,
  );
  expect(reply).toMatchObject({ reasoning: [{ text: "ab" }], text: "c" });
});

test("joins reasoning_details and returns them, with no readable text in the call", async () => {
  const detail = (fields: object) => [{ type: "reasoning.text", index: 0, ...fields }];
  const sealed = { type: "reasoning.encrypted", index: 1, data: "opaque" };
  const first = await stream(
    chatChunk({ reasoning: "pon", reasoning_details: detail({ text: "pon", signature: null }) }),
    chatChunk({ reasoning: "der", reasoning_details: detail({ text: "der" }) }),
    chatChunk({ reasoning_details: detail({ signature: "sig" }), content: "Right." }),
    chatChunk({ reasoning_details: [sealed] }),
    piece({ id: "1" }, "shell", A),
    DONE,
  );
  expect(JSON.stringify(first.calls)).not.toContain("ponder");
  expect((await replayed(first))[0].reasoning_details).toEqual([
    ...detail({ text: "ponder", signature: "sig" }),
    sealed,
  ]);
});

test("passes over comments and Azure's chunks with no choices or no delta", async () => {
  const annotation = { choices: [{ index: 0, finish_reason: null, content_filter_results: {} }] };
  const chunks = [
    ": PROCESSING\n\n",
    { choices: [], prompt_filter_results: [] },
    chatChunk({ content: "hi" }),
    annotation,
  ];
  expect(await stream(...chunks, end("stop"), DONE)).toMatchObject({ text: "hi", reason: "stop" });
});

test("a filtered answer keeps its text and runs nothing", async () => {
  upstream.script({ ...shellStep("ls"), text: "so far", finish: "content_filter" });
  expect(await step(model)).toMatchObject({ text: "so far", calls: [], reason: "content_filter" });
});

test.each([
  ["an error event", { error: { code: 502, message: "provider down" } }],
  ["an error in a choice", { choices: [{ finish_reason: "error", error: { message: "provider down" } }] }],
  ["an array", [{ error: { code: 503, message: "provider down" } }]],
])("fails on %s inside a 200 stream", async (_name, chunk) => {
  const failure = await failureOf(stream(chatChunk({ content: "hi" }), chunk));
  expect(failure).toMatchObject({ status: 502, message: expect.stringContaining("provider down") });
});

test("a stream is whole with either a finish reason or [DONE], and cut off with neither", async () => {
  const hi = chatChunk({ content: "hi" });
  expect((await stream(hi, DONE)).reason).toBe("stop");
  expect((await stream(hi, end("stop"))).reason).toBe("stop");
  expect((await failureOf(stream(piece({}, "shell", A)))).code).toBe("upstream_cut_off");
});

test("reads a whole completion from a server that does not stream", async () => {
  const message = { content: "hi", tool_calls: [{ id: "", function: { name: "shell", arguments: A } }] };
  upstream.script({ error: { status: 200, body: { choices: [{ message, finish_reason: "stop" }] } } });
  expect(await step(model)).toMatchObject({ text: "hi", calls: [{ arguments: A }] });
});

test("counts the thinking that Gemini puts only in the total", async () => {
  const usage = {
    prompt_tokens: 20,
    completion_tokens: 5,
    total_tokens: 65,
    prompt_tokens_details: { cached_tokens: 8 },
  };
  const reply = await stream({ ...end("stop"), usage }, DONE);
  expect(reply.usage).toEqual({ input: 20, cachedInput: 8, output: 45, reasoning: 40 });
});

test("estimates usage that is missing", async () => {
  upstream.script({ text: "x".repeat(400), reasoning: "y".repeat(40), usage: null });
  const { usage } = await step(model);
  expect(usage).toMatchObject({ output: 110, reasoning: 10 });
  expect(usage.input).toBeGreaterThan(0);
});
