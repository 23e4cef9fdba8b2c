import OpenAI7 from "openai-7";
import { expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, stdoutOf } from "../support/api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ context_window: 8000, max_steps: 200 });
const { upstream } = server;
const client = new OpenAI7({ baseURL: server.baseUrl, apiKey: API_KEY });
const request = { model: "m", input: "THE TASK", instructions: "THE RULES", tools: [AUTO_SHELL] };
const user = (content) => ({ role: "user", content });
const lastPrompt = () => JSON.stringify(upstream.requests.at(-1).body.messages);
const OVERFLOW = {
  error: {
    status: 400,
    body: { error: { code: "context_length_exceeded", message: "The input exceeds the context window." } },
  },
};

/** As harsh as real tokenizers get: a token for each digit and sign, and for each four letters. */
const tokensIn = ({ messages, tools }) =>
  [
    ...messages.flatMap((message) => [
      message.content ?? "",
      ...(message.tool_calls ?? []).map((call) => call.function.arguments),
      "....",
    ]),
    JSON.stringify(tools),
  ]
    .join("")
    .match(/ ?[A-Za-z]{1,4}|./gs).length;

test("150 steps with large outputs stay inside 8,000 tokens, keep the task, and cost no more at the end than early on", async () => {
  const prompts = [];
  upstream.respondWith((body) => {
    prompts.push({ tokens: tokensIn(body), text: JSON.stringify(body.messages), last: body.messages.at(-1).content });
    return prompts.length > 150 ? { text: "done" } : shellStep(`seq 8000; echo end-${prompts.length}`);
  });
  const { id } = await client.responses.create(request);

  for (const [step, { tokens, text, last }] of prompts.entries()) {
    expect(tokens).toBeLessThan(8000);
    expect(text).toMatch(/THE RULES.*THE TASK/);
    if (step > 0) expect(last).toContain(`end-${step}\n`);
  }
  const largest = (part) => Math.max(...part.map(({ text }) => text.length));
  expect(largest(prompts.slice(100))).toBeLessThan(largest(prompts.slice(0, 50)) * 1.1);

  const stored = stdoutOf(await client.responses.retrieve(id));
  expect(stored).toHaveLength(150);
  expect(stored.every((stdout) => stdout.split("\n").length === 8002)).toBe(true);
});

test("an overflow error compacts and retries, once", async () => {
  upstream.script(shellStep("seq 500"), OVERFLOW, { text: "done" });
  expect((await client.responses.create(request)).status).toBe("completed");
  expect(tokensIn(upstream.requests[2].body)).toBeLessThan(tokensIn(upstream.requests[1].body) * 0.7);

  upstream.script(shellStep("seq 500"), OVERFLOW, OVERFLOW, { text: "never" });
  await expect(client.responses.create(request)).rejects.toMatchObject({ code: "context_length_exceeded" });
});

test("truncation: disabled sends everything", async () => {
  upstream.script(shellStep("seq 8000"), { text: "done" });
  await client.responses.create({ ...request, truncation: "disabled" });
  expect(lastPrompt()).toContain("\\n4000\\n");
});

test("context_management gives a sealed item that stands for all before it, its container included", async () => {
  const script = [
    shellStep("echo kept > f; seq 500"),
    shellStep("seq 9"),
    { text: "one" },
    shellStep("cat f"),
    { text: "two" },
  ];
  upstream.respondWith(({ tools }) => (tools ? script.shift() : { text: "THE SUMMARY" }));
  const first = await client.responses
    .stream({ ...request, store: false, context_management: [{ type: "compaction", compact_threshold: 2000 }] })
    .finalResponse();
  expect(first.output.map(({ type }) => type).slice(-2)).toEqual(["compaction", "message"]);
  expect(first.usage.total_tokens).toBe(4 * 15);
  const { encrypted_content } = first.output.at(-2);
  expect(Buffer.from(encrypted_content, "base64url").toString()).not.toContain("SUMMARY");

  const continued = (sealed) =>
    client.responses.create({
      ...request,
      input: [user("IGNORED"), { type: "compaction", encrypted_content: sealed }, user("again")],
    });
  expect(stdoutOf(await continued(encrypted_content))).toEqual(["kept\n"]);
  expect(lastPrompt()).toMatch(/THE TASK.*THE SUMMARY.*again/);
  expect(lastPrompt()).not.toMatch(/IGNORED|499/);
  await expect(continued(`AAAA${encrypted_content}`)).rejects.toThrow("altered");
});

test("POST /responses/compact gives the user's messages and one item, from which the conversation goes on", async () => {
  upstream.script(
    shellStep("echo kept > f; echo DETAIL"),
    { text: "one" },
    { text: "THE SUMMARY" },
    shellStep("cat f"),
    { text: "two" },
  );
  const { id } = await client.responses.create(request);
  const compacted = await client.responses.compact({ model: "m", previous_response_id: id });
  expect(compacted).toMatchObject({
    object: "response.compaction",
    output: [{ role: "user" }, { type: "compaction" }],
    usage: { total_tokens: 15 },
  });
  expect(lastPrompt()).toContain("DETAIL");

  expect(stdoutOf(await client.responses.create({ ...request, input: [...compacted.output, user("again")] }))).toEqual([
    "kept\n",
  ]);
  expect(lastPrompt()).toContain("THE SUMMARY");
  expect(lastPrompt()).not.toContain("DETAIL");
});

test.for([
  [undefined, /unknown.*context_window/],
  [4096, /only 4096 tokens/],
])("a window of %s from the upstream is warned of, once", async ([max_model_len, warning]) => {
  const lines = [];
  const own = await serverForTest({ log_level: "warn" }, { logTo: { write: (line) => lines.push(line) } });
  own.upstream.pages["/v1/models"] = { data: [{ id: "m", max_model_len }] };
  own.upstream.respondWith(() => ({ text: "ok" }));
  for (const input of ["a", "b"]) await own.client.responses.create({ model: "m", input });
  expect(lines).toEqual([expect.stringMatching(warning)]);
});

test("tokens that only the upstream can count do not shrink what there is room for", async () => {
  const own = await serverForTest({ context_window: 128_000 });
  own.upstream.script({ ...shellStep("seq 2000"), usage: { input: 40_000, output: 5 } }, { text: "done" });
  await own.client.responses.create(request);
  expect(own.upstream.requests[1].body.messages.at(-1).content).not.toContain("cut to fit");
});
