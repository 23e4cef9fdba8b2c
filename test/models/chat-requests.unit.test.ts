import { expect, test, vi } from "vitest";
import { type Message, textContent } from "../../src/models/model.js";
import { answered, failureOf, routerWith, SHELL, step, system, upstreamForFile, user } from "../support/models.js";
import { shellStep } from "../support/scripted-upstream.js";

const upstream = await upstreamForFile();
const chat = (settings = {}) => routerWith({ upstream_url: upstream.url, ...settings }).resolve("m");
const sent = () => upstream.requests.at(-1)?.body;
const refusal = (message: string, status = 400) => ({ error: { status, body: { error: { message } } } });
const IMAGE = { type: "image" as const, url: "data:image/png;base64,AAAA" };

test("a call gets an id of Shellyard's, and goes back under the upstream's", async () => {
  upstream.script({ text: "On it.", calls: [{ id: "theirs", name: "shell", arguments: { commands: ["ls"] } }] }, {});
  const first = await step(chat());
  expect(first.calls[0].id).toMatch(/^call_[0-9a-f]{24}$/);
  expect(first.usage).toEqual({ input: 10, cachedInput: 0, output: 5, reasoning: 0 });

  await step(chat(), { messages: answered(first) });
  const call = { id: "theirs", type: "function", function: { name: "shell", arguments: '{"commands":["ls"]}' } };
  expect(sent().messages.slice(1)).toEqual([
    { role: "assistant", content: "On it.", tool_calls: [call] },
    { role: "tool", tool_call_id: "theirs", content: "done" },
  ]);
});

test("sends nothing that the client did not set", async () => {
  upstream.script({});
  await step(chat(), { tools: [], parallelToolCalls: true });
  const messages = [{ role: "user", content: "hello" }];
  expect(sent()).toEqual({ model: "m", messages, stream: true, stream_options: { include_usage: true } });
});

test("translates the options", async () => {
  upstream.script({}, {});
  const format = { type: "json_schema" as const, name: "n", schema: { type: "object" }, strict: true };
  await step(chat(), { temperature: 0, topP: 0.5, maxOutputTokens: 9, reasoningEffort: "low" });
  expect(sent()).toMatchObject({ temperature: 0, top_p: 0.5, max_tokens: 9, reasoning_effort: "low" });
  expect(sent().tools).toEqual([{ type: "function", function: { name: "shell", parameters: SHELL.parameters } }]);
  await step(chat(), { format, tools: [] });
  expect(sent().response_format.json_schema).toEqual({ name: "n", schema: { type: "object" }, strict: true });
});

test("a named choice offers only that tool, and requires it", async () => {
  upstream.script({});
  await step(chat(), { tools: [SHELL, { name: "other" }], toolChoice: { name: "other" } });
  expect(sent()).toMatchObject({ tools: [{ function: { name: "other" } }], tool_choice: "required" });
});

test("takes nothing from the OPENAI_ variables, and with no key sends no Authorization", async (context) => {
  context.onTestFinished(() => void vi.unstubAllEnvs());
  for (const name of ["API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"]) vi.stubEnv(`OPENAI_${name}`, "ambient");
  vi.stubEnv("OPENAI_BASE_URL", `${upstream.url}/ambient`);
  vi.stubEnv("OPENAI_CUSTOM_HEADERS", "x-extra: ambient");
  upstream.script({}, {});
  await step(chat());
  await step(chat({ upstream_key: "the-key" }));
  expect(upstream.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, "Bearer the-key"]);
  expect(JSON.stringify(upstream.requests)).not.toContain("ambient");
});

test("changes to max_completion_tokens for a model that refuses max_tokens, and remembers it", async () => {
  const said = "Unsupported parameter: 'max_tokens' is not supported here. Use 'max_completion_tokens' instead.";
  upstream.respondWith((body) => ("max_tokens" in body ? refusal(said) : { text: "ok" }));
  const model = chat();
  await step(model, { maxOutputTokens: 7 });
  await step(model, { maxOutputTokens: 8 });
  expect(upstream.requests.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, 7, 8]);
});

test("stops asking for usage where stream_options is refused", async () => {
  upstream.respondWith((body) => (body.stream_options ? refusal("Unknown field: stream_options") : { text: "ok" }));
  expect((await step(chat())).text).toBe("ok");
});

test("sends one system message, first, and no two user messages in a row", async () => {
  upstream.script({});
  const reply: Message = { role: "assistant", text: "hi", reasoning: [], calls: [] };
  const messages = [system("a"), system("b"), user("c"), user("d"), reply, system("late"), user("e")];
  const before = structuredClone(messages);
  await step(chat(), { messages });
  expect(sent().messages).toEqual([
    { role: "system", content: "a\n\nb" },
    { role: "user", content: "c\n\nd" },
    { role: "assistant", content: "hi" },
    { role: "user", content: "[System message]\n\nlate\n\ne" },
  ]);
  expect(messages).toEqual(before);
});

test("images of tool results follow the last result in a user message", async () => {
  upstream.script({ calls: [...(shellStep("a").calls ?? []), ...(shellStep("b").calls ?? [])] }, {});
  await step(chat(), { messages: answered(await step(chat()), { content: [...textContent("plot"), IMAGE] }) });
  const [, , first, second, last] = sent().messages;
  expect([first.content, second.content]).toEqual([expect.stringMatching(/^plot\n/), expect.stringMatching(/^plot\n/)]);
  const image = { type: "image_url", image_url: { url: IMAGE.url } };
  expect(last).toMatchObject({ role: "user", content: [{ type: "text" }, image, image] });
});

test("a model without vision is spared a tool's image, but a user's image is an error", async () => {
  const blind = refusal("image input is not supported", 500);
  upstream.respondWith((body) => (JSON.stringify(body).includes("image_url") ? blind : shellStep("plot")));
  const model = chat();
  await step(model, { messages: answered(await step(model), { content: [IMAGE] }) });
  expect(sent().messages.at(-1).content).toContain("cannot be shown");
  const failure = await failureOf(step(model, { messages: [{ role: "user", content: [IMAGE] }] }));
  expect(failure.message).toContain("image input is not supported");
});

test("malformed arguments are reported as written, and replayed as valid JSON", async () => {
  upstream.script({ calls: [{ name: "shell", arguments: '{"commands": [' }] }, {});
  const first = await step(chat());
  expect(first.calls[0].arguments).toBe('{"commands": [');
  await step(chat(), { messages: answered(first) });
  const replayed = sent().messages[1].tool_calls[0].function.arguments;
  expect(JSON.parse(replayed)).toEqual({ malformed_arguments: '{"commands": [' });
});

test("an id that the upstream gives in every step is used once", async () => {
  upstream.respondWith(() => ({ calls: [{ id: "call_0", name: "shell", arguments: {} }] }));
  const [first, second] = [await step(chat()), await step(chat())];
  await step(chat(), { messages: [...answered(first), ...answered(second)] });
  expect(sent().messages.flatMap((message) => message.tool_call_id ?? [])).toEqual(["call_0", second.calls[0].id]);
});

test("another model is shown none of a model's ids or reasoning", async () => {
  upstream.script({ reasoning: "private", calls: [{ id: "theirs", name: "shell", arguments: {} }] }, {});
  const messages = answered(await step(chat()));
  await step(routerWith({ upstream_url: upstream.url }).resolve("other"), { messages });
  expect(JSON.stringify(sent())).not.toMatch(/private|theirs/);
});
