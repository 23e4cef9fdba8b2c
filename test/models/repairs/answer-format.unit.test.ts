import { expect, test } from "vitest";
import { repairsOf, routerWith, step, upstreamForFile } from "../../support/models.js";
import { shellStep } from "../../support/scripted-upstream.js";

const upstream = await upstreamForFile();
const schema = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };
const format = { type: "json_schema", name: "n", schema };
const ask = (fields = {}) => step(routerWith({ upstream_url: upstream.url }).resolve("m"), { format, ...fields });
const sent = () => upstream.requests.map(({ body }) => [Boolean(body.tools), Boolean(body.response_format)]);

test("beside tools, the format is described and not enforced, and words before a call are no message", async () => {
  upstream.script({ text: "Let me count.", ...shellStep("ls") });
  expect(await ask()).toMatchObject({ text: "", reasoning: [{ text: "Let me count." }], calls: [{ name: "shell" }] });
  expect(sent()).toEqual([[true, false]]);
  expect(upstream.requests[0].body.messages[0].content).toContain(JSON.stringify(schema));
});

test.each(['{"count": 3}', '```json\n{"count": 3}\n```\n'])("the answer %j costs no second step", async (text) => {
  upstream.script({ text });
  expect((await ask()).text).toBe('{"count": 3}');
});

test.each(["There are 3.", '{"count": "three"}', "{}", ""])("after %j, the format is enforced", async (text) => {
  upstream.script({ text }, { text: '{"count":3}' });
  const answer = await ask();
  expect([answer.text, repairsOf(answer)]).toEqual(['{"count":3}', ["answer_format"]]);
  expect(sent()).toEqual([
    [true, false],
    [false, true],
  ]);
  expect(upstream.requests[1].body.messages.at(-2)).toEqual({ role: "assistant", content: text || "(no answer)" });
});

test("a server that wants the tools declared gets them, and is told to call none", async () => {
  const refusal = { error: { status: 400, body: { error: { message: "toolConfig must be defined" } } } };
  upstream.script({ text: "There are 3." }, refusal, { text: '{"count":3}' });
  expect((await ask()).text).toBe('{"count":3}');
  expect(upstream.requests[2].body).toMatchObject({ tool_choice: "none", response_format: { type: "json_schema" } });
});

test("without tools, the format is enforced at once", async () => {
  upstream.script({ text: '{"count":3}' });
  await ask({ tools: [] });
  expect(sent()).toEqual([[false, true]]);
});

test("a pattern that takes for ever is left to the server", async () => {
  const slow = { type: "object", properties: { word: { type: "string", pattern: "^(a+)+$" } } };
  upstream.script({ text: JSON.stringify({ word: `${"a".repeat(60)}!` }) }, { text: '{"word":"a"}' });
  expect((await ask({ format: { ...format, schema: slow } })).text).toBe('{"word":"a"}');
});

test("a model that only announces its command keeps its tools", async () => {
  upstream.script({ text: "Let me run wc." }, shellStep("wc -l a"));
  expect((await ask()).calls).toHaveLength(1);
});

test.each([
  ['```json\n{"count":3}\n```', '{"count":3}', []],
  ["It is 3.", "It is 3.", ["answer_not_in_format"]],
])("the second answer %j, from a server that enforces nothing, is checked", async (second, text, codes) => {
  upstream.script({ text: "There are 3." }, { text: second });
  const answer = await ask();
  expect([answer.text, answer.events.flatMap(({ warning }) => warning?.code ?? [])]).toEqual([text, codes]);
});

test("a server that has no formats is asked in words", async () => {
  const refusal = {
    error: { status: 400, body: { error: { message: "This response_format type is unavailable now" } } },
  };
  upstream.script({ text: "There are 3." }, refusal, { text: '{"count":3}' });
  expect((await ask()).text).toBe('{"count":3}');
  expect(sent().at(-1)).toEqual([false, false]);
});
