import { expect, test } from "vitest";
import { textContent } from "../../../src/models/model.js";
import { failureOf, repairsOf, routerWith, SHELL, step, system, upstreamForFile, user } from "../../support/models.js";

const upstream = await upstreamForFile();
const newModel = () => routerWith({ upstream_url: upstream.url }).resolve("m");
const warningsOf = ({ events }) => events.flatMap((event) => (event.type === "warning" ? event.warning.message : []));

/** A server that refuses, with these words, each request that breaks a rule. */
function strictServer(...rules) {
  upstream.respondWith((body) => {
    const [message, , status = 400] = rules.find(([, isBroken]) => isBroken(body)) ?? [];
    return message ? { error: { status, body: { error: { message } } } } : { text: "Fine." };
  });
}

const call = (id) => ({ id, name: "shell", arguments: '{"commands":["ls"]}' });
const assistant = (text, calls = []) => ({ role: "assistant", text, reasoning: [{ text: "Hm." }], calls });
const result = (callId, text) => ({ role: "tool", callId, content: textContent(text) });
const REQUEST = {
  messages: [
    system("Be brief."),
    user("one"),
    assistant("Plain."),
    user("two"),
    assistant("", [call("call_first"), call("call_second")]),
    result("call_first", "a"),
    result("call_second", ""),
    user("three"),
  ],
  tools: [
    SHELL,
    {
      name: "note",
      description: "word ".repeat(300),
      parameters: { type: "object", properties: { format: { type: "string", maxLength: 5000 } } },
    },
  ],
};

const anyMessage = (test) => (body) => body.messages.some(test);
const userAfterResult = ({ messages }) =>
  messages.some((m, i) => m.role === "user" && messages[i - 1]?.role === "tool");
const RULES = {
  full_reasoning_replay: [
    "The reasoning_content in the thinking mode must be passed back to the API.",
    anyMessage((m) => m.role === "assistant" && !m.reasoning_content),
  ],
  placeholder_signatures: [
    "Function call is missing a thought_signature in functionCall parts.",
    anyMessage((m) => m.tool_calls?.some((each) => !each.extra_content?.google.thought_signature)),
  ],
  alternating_roles: ["Unexpected role 'user' after role 'tool'", userAfterResult],
  no_system_role: ["System role not supported", anyMessage((m) => m.role === "system"), 500],
  single_calls: ["This model only supports single tool-calls at once!", anyMessage((m) => m.tool_calls?.length > 1)],
  no_empty_content: ["text content blocks must be non-empty", anyMessage((m) => m.role === "tool" && !m.content)],
  no_null_content: ["invalid message content type: <nil>", anyMessage((m) => m.content === null)],
  short_call_ids: [
    "Tool call id was call_first but must be a-z, A-Z, 0-9, with a length of 9.",
    anyMessage((m) => m.tool_calls?.some(({ id }) => !/^[a-z\d]{9}$/i.test(id))),
  ],
  named_results: ["function_response.name: Name cannot be empty.", anyMessage((m) => m.role === "tool" && !m.name)],
  short_descriptions: [
    "Invalid 'tools[1].function.description': string too long. Expected a string with maximum length 1024",
    ({ tools }) => tools[1].function.description.length > 1024,
  ],
  simple_schemas: ["Failed to parse grammar", ({ tools }) => JSON.stringify(tools).includes("maxLength")],
};

test.each(Object.entries(RULES))("%s is learned from one refusal", async (repair, rule) => {
  const model = newModel();
  strictServer(rule);
  expect(repairsOf(await step(model, REQUEST))).toEqual([repair]);
  expect(repairsOf(await step(model, REQUEST))).toEqual([]);
  expect(upstream.requests).toHaveLength(3);
});

test("a server with every rule at once is satisfied, and each result still follows its call", async () => {
  strictServer(...Object.values(RULES));
  expect(repairsOf(await step(newModel(), REQUEST)).toSorted()).toEqual(Object.keys(RULES).toSorted());

  const { messages, tools } = upstream.requests.at(-1).body;
  expect(messages.map(({ role }) => role[0]).join("")).toBe("uauatatau");
  expect(messages[0].content).toBe("Be brief.\n\none");
  expect([messages[4].tool_call_id, messages[6].tool_call_id]).toEqual([3, 5].map((i) => messages[i].tool_calls[0].id));
  expect(tools[1].function.parameters.properties).toEqual({ format: { type: "string" } });
});

test.each([
  ["reasoning.effort", { reasoningEffort: "low" }, "reasoning_effort", '"m" does not support thinking'],
  ["temperature", { temperature: 0.2 }, "temperature", "Unsupported value: 'temperature' does not support 0.2"],
  ["top_p", { topP: 0.5 }, "top_p", "`temperature` and `top_p` cannot both be specified"],
  ["text.verbosity", { verbosity: "low" }, "verbosity", "Unrecognized request argument supplied: verbosity"],
  ["parallel_tool_calls", { parallelToolCalls: false }, "parallel_tool_calls", "parallel_tool_calls is unsupported"],
  ["tool_choice", { toolChoice: "required" }, "tool_choice", "Thinking mode does not support this tool_choice"],
  ["prompt_cache_key", { promptCacheKey: "k" }, "prompt_cache_key", "Extra inputs are not permitted"],
  ["max_output_tokens", { maxOutputTokens: 9999 }, "max_tokens", "max_tokens is too large: 9999"],
])("a refused %s is left out, with a warning each time", async (parameter, fields, field, words) => {
  const model = newModel();
  strictServer([words, (body) => field in body]);
  for (const _ of ["first", "second"])
    expect(warningsOf(await step(model, fields))).toEqual([expect.stringContaining(`'${parameter}'`)]);
  expect(warningsOf(await step(model))).toEqual([]);
});

test("one refused value does not cost the others", async () => {
  const model = newModel();
  strictServer(["invalid reasoning value: 'minimal'", (body) => body.reasoning_effort === "minimal"]);
  await step(model, { reasoningEffort: "minimal" });
  await step(model, { reasoningEffort: "high" });
  expect(upstream.requests.map(({ body }) => body.reasoning_effort)).toEqual(["minimal", undefined, "high"]);
});

test("a correction that does not help is not learned, and the refusal is passed on", async () => {
  const model = newModel();
  strictServer(["System role not supported", () => true]);
  expect((await failureOf(step(model, REQUEST))).message).toContain("System role not supported");
  strictServer();
  await step(model, REQUEST);
  expect(upstream.requests[0].body.messages[0].role).toBe("system");
});

test("a refusal that no change would answer is not repeated", async () => {
  strictServer(["temperature must be given", () => true]);
  expect(await failureOf(step(newModel()))).toMatchObject({ status: 400 });
  expect(upstream.requests).toHaveLength(1);
});

test("words beside a call are left out for a server that takes only one of them", async () => {
  const words = "Assistant message must have either content or tool_calls, but not both.";
  strictServer([words, anyMessage((m) => m.content && m.tool_calls)]);
  const messages = [user("one"), assistant("Looking.", [call("call_a")]), result("call_a", "a")];
  expect(repairsOf(await step(newModel(), { messages }))).toEqual(["no_text_beside_calls"]);
});

const toolWith = (field) => ({ tools: [{ name: "note", parameters: { type: "object", properties: { field } } }] });
const imageOf = (data) => ({
  messages: [
    user("one"),
    assistant("", [call("call_a")]),
    { role: "tool", callId: "call_a", content: [{ type: "image", url: `data:image/png;base64,${data}` }] },
  ],
});

test.each([
  ["Failed to parse grammar", toolWith({ pattern: "REFUSED" }), toolWith({ pattern: "kept" }), /REFUSED/, "kept"],
  ["Unsupported image", imageOf("REFUSED"), imageOf("kept"), /REFUSED/, "kept"],
  [
    "temperature cannot go with it",
    { temperature: 1, topP: 1 },
    { temperature: 1 },
    /temperature.*top_p/,
    "temperature",
  ],
  [
    "Thinking mode takes no tool_choice",
    { toolChoice: "required", reasoningEffort: "low" },
    { toolChoice: "required" },
    /tool_choice.*reasoning_effort/,
    "tool_choice",
  ],
])("after %j, a request that differs loses nothing", async (words, refused, other, sign, kept) => {
  const model = newModel();
  strictServer([words, (body) => sign.test(JSON.stringify(body))]);
  for (const _ of ["first", "second"]) expect(warningsOf(await step(model, refused))).toHaveLength(1);
  expect(warningsOf(await step(model, other))).toEqual([]);
  expect(upstream.requests).toHaveLength(4);
  expect(JSON.stringify(upstream.requests[3].body)).toContain(kept);
});

test("a correction that only happened to come before the right one is not learned", async () => {
  const model = newModel();
  strictServer(["Unsupported temperature in {role: 'system', stream_options}", (body) => "temperature" in body]);
  await step(model, { ...REQUEST, temperature: 9 });
  await step(model, REQUEST);
  expect(upstream.requests.at(-1).body).toMatchObject({ stream_options: {}, messages: { 0: { role: "system" } } });
});

test("a limit that is too low for thinking is kept", async () => {
  strictServer(["max_tokens must be greater than thinking.budget_tokens", (body) => "max_tokens" in body]);
  expect(await failureOf(step(newModel(), { maxOutputTokens: 100 }))).toMatchObject({ status: 400 });
});
