import { expect, test } from "vitest";
import { textContent } from "../../src/models/model.js";
import { answered, failureOf, routerWith, SHELL, step, upstreamForFile } from "../support/models.js";
import { shellStep } from "../support/scripted-upstream.js";

const upstream = await upstreamForFile();
const modelWith = (entry = {}, name = "m") =>
  routerWith({ upstreams: [{ name: "u", url: upstream.url, api: "responses", ...entry }] }).resolve(name);
const [plain, native] = [modelWith(), modelWith({ native_shell: true })];
const sent = () => upstream.requests.at(-1)?.body;
const done = (item: object) => ({ type: "response.output_item.done", item });
const completed = { type: "response.completed", response: { status: "completed" } };

test("asks the upstream to store nothing, and translates the options", async () => {
  upstream.script({ text: "hi" }, { text: "{}" });
  const reply = await step(plain, { maxOutputTokens: 3, reasoningEffort: "low", toolChoice: { name: "shell" } });
  expect(reply).toMatchObject({ text: "hi", reason: "stop", usage: { input: 10, output: 5 } });
  expect(sent()).toEqual({
    model: "m",
    input: [{ type: "message", role: "user", content: [{ type: "input_text", text: "hello" }] }],
    tools: [{ type: "function", name: "shell", parameters: SHELL.parameters, strict: false }],
    tool_choice: { type: "function", name: "shell" },
    stream: true,
    store: false,
    include: ["reasoning.encrypted_content"],
    max_output_tokens: 16,
    reasoning: { effort: "low" },
  });

  const format = { type: "json_object" as const };
  await step(plain, { format, tools: [] });
  expect(sent().text).toEqual({ format });
});

test("carries encrypted reasoning to the next step, and to no other model", async () => {
  const summary = [{ type: "summary_text", text: "plan" }];
  const reasoning = { type: "reasoning", summary, encrypted_content: "sealed" };
  const call = { type: "function_call", call_id: "theirs", name: "shell", arguments: "{}" };
  upstream.script({ chunks: [done({ ...reasoning, id: "rs_1" }), done({ ...call, id: "fc_1" }), completed] }, {}, {});
  const first = await step(plain);
  expect(first.events.map(({ type }) => type)).toEqual(["reasoning", "reasoning.end", "call", "finish"]);

  await step(plain, { messages: answered(first) });
  expect(sent().input.slice(1)).toEqual([
    reasoning,
    call,
    { type: "function_call_output", call_id: "theirs", output: "done" },
  ]);
  await step(modelWith({}, "other"), { messages: answered(first) });
  expect(JSON.stringify(sent())).not.toMatch(/sealed|theirs/);
});

test("streams reasoning and text once each", async () => {
  upstream.script({ reasoning: "think", text: "say" });
  expect(await step(plain)).toMatchObject({ reasoning: [{ text: "think" }], text: "say" });
});

test("gives plain reasoning back, from a server that closes its items only at the end", async () => {
  const item = { type: "reasoning", id: "rs_1", summary: [], content: [{ type: "reasoning_text", text: "hm" }] };
  const chunks = [
    { type: "response.output_item.added", item: { ...item, content: [] } },
    { type: "response.reasoning_text.delta", delta: "hm" },
    { type: "response.output_text.delta", delta: "hi" },
    done({ ...item, encrypted_content: "" }),
    done({ type: "message", content: [{ text: "hi" }] }),
    completed,
  ];
  upstream.script({ chunks }, {});
  const first = await step(plain);
  expect(first.events.map(({ type }) => type)).toEqual(["reasoning", "reasoning.end", "text", "finish"]);
  await step(plain, { messages: answered(first) });
  expect(sent().input[1]).toEqual(item);
});

test("stops asking for encrypted reasoning from a model that has none", async () => {
  const error = { status: 400, body: { error: { message: "Encrypted content is not supported with this model." } } };
  upstream.respondWith((body) => (body.include ? { error } : { text: "ok" }));
  expect((await step(modelWith())).text).toBe("ok");
});

test("the native shell stands in for the function, in both directions", async () => {
  const action = { commands: ["ls"], max_output_length: 99 };
  upstream.script({ calls: [{ id: "theirs", name: "shell", arguments: { ...action, timeout_ms: null } }] }, {});
  const tools = [{ ...SHELL, description: "Runs in /mnt/data." }, { name: "other" }];
  const first = await step(native, { tools, toolChoice: { name: "shell" } });
  expect(sent().tools).toMatchObject([{ type: "shell", environment: { type: "local" } }, { name: "other" }]);
  expect(sent().tool_choice).toEqual({ type: "shell" });
  expect(sent().input[0].content[0].text).toContain("Runs in /mnt/data.");
  expect(first.calls).toMatchObject([{ name: "shell", arguments: JSON.stringify(action) }]);

  const shellOutput = [{ stdout: "a", stderr: "", outcome: { type: "exit", exit_code: 0 } }];
  await step(native, { messages: answered(first, { shellOutput }) });
  expect(sent().input.slice(1)).toEqual([
    { type: "shell_call", call_id: "theirs", action },
    { type: "shell_call_output", call_id: "theirs", output: shellOutput, max_output_length: 99 },
  ]);
});

test("the pictures of native calls follow all of the step's results", async () => {
  upstream.script({ calls: [...shellStep("a").calls, ...shellStep("b").calls] }, {});
  const content = [{ type: "image", url: "data:,", isPicture: true }];
  await step(native, { messages: answered(await step(native), { content }) });
  const picture = { type: "input_image", image_url: "data:," };
  expect(sent().input.slice(-3)).toMatchObject([
    { type: "shell_call_output" },
    { type: "shell_call_output" },
    { role: "user", content: [{ type: "input_text" }, picture, picture] },
  ]);
});

test("a native call that never ran has its reason as stderr", async () => {
  upstream.script(shellStep("ls"), {});
  await step(native, { messages: answered(await step(native), { content: textContent("Denied.") }) });
  expect(sent().input.at(-1).output).toEqual([
    { stdout: "", stderr: "Denied.", outcome: { type: "exit", exit_code: -1 } },
  ]);
});

test("a response that used up its limit was cut off, whatever its status says", async () => {
  upstream.script({ ...shellStep("ls"), usage: { input: 10, output: 20 } });
  expect(await step(plain, { maxOutputTokens: 20 })).toMatchObject({ reason: "length", calls: [] });
});

test("a tool's image is left out where results may hold only text", async () => {
  const error = { status: 400, body: { error: { message: "Output of tool call should be 'Input text'" } } };
  upstream.script(shellStep("plot"), { error }, {});
  await step(modelWith(), { messages: answered(await step(plain), { content: [{ type: "image", url: "data:," }] }) });
  expect(sent().input.at(-1).output).toContain("cannot be shown");
});

test("an image stays in its tool's result", async () => {
  upstream.script(shellStep("plot"), {});
  await step(plain, { messages: answered(await step(plain), { content: [{ type: "image", url: "data:," }] }) });
  expect(sent().input.at(-1).output).toEqual([{ type: "input_image", image_url: "data:,", detail: "auto" }]);
});

test.each([
  ["length", 1],
  ["content_filter", 0],
] as const)("a response that ends with %s keeps %i of two calls", async (finish, kept) => {
  const call = { name: "shell", arguments: {} };
  upstream.script({ calls: [call, call], finish });
  const { reason, calls } = await step(plain);
  expect([reason, calls.length]).toEqual([finish, kept]);
});

test.each([
  { type: "error", error: { code: "context_length_exceeded", message: "Too much." } },
  { type: "error", code: "context_length_exceeded", message: "Too much." },
  { type: "response.failed", response: { error: { code: "context_length_exceeded", message: "Too much." } } },
])("explains the event %j", async (event) => {
  upstream.script({ chunks: [event] });
  expect(await failureOf(step(plain))).toMatchObject({ status: 400, code: "context_length_exceeded" });
});

test("reads a whole response from a server that does not stream", async () => {
  const output = [{ type: "message", content: [{ type: "output_text", text: "hi" }] }];
  upstream.script({ error: { status: 200, body: { object: "response", status: "completed", error: null, output } } });
  expect((await step(plain)).text).toBe("hi");
});
