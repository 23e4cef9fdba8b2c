import { expect, test } from "vitest";
import { failureOf, repairsOf, routerWith, step, upstreamForFile, user } from "../../support/models.js";
import { chatChunk, DONE, shellStep } from "../../support/scripted-upstream.js";

const upstream = await upstreamForFile();
const model = () => routerWith({ upstream_url: upstream.url }).resolve("m");
const byCharacter = (text) => ({
  chunks: [...[...text].map((content) => chatChunk({ content })), chatChunk({}, "stop"), DONE],
});

const ARGUMENTS = '{"commands": ["ls"]}';
const CALL = `{"name": "shell", "arguments": ${ARGUMENTS}}`;

test.each([
  CALL,
  `[${CALL}]`,
  `\`\`\`json\n${CALL}\n\`\`\``,
  `{"type": "function", "name": "shell", "parameters": ${ARGUMENTS}}`,
  `{"tool_calls": [{"function": ${CALL}}]}`,
  ARGUMENTS,
  '{"command": "ls -la"}',
  '{"cmd": ["bash", "-lc", "ls"]}',
  '{"name": "bash", "parameters": {"command": "ls"}}',
  `{"shell": ${ARGUMENTS}}`,
  'shell(["ls"])',
  "<tool_call>",
  "<tool_call>shell\n<arg_key>commands</arg_key>",
  `\`\`\`json\n${CALL}\n\`\`\`\nThis will list the files.`,
  `<tool_call>\n${CALL}\n</tool_call>`,
  `<tool_call>${CALL.slice(0, 30)}`,
  `<function=shell>\n<parameter=commands>["ls"]</parameter>\n</function>`,
  `[TOOL_CALLS]shell[ARGS]${ARGUMENTS}`,
  `<|python_tag|>${CALL}`,
  `<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>shell<｜tool▁sep｜>${ARGUMENTS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>`,
  `<|channel|>commentary to=functions.shell <|message|>${ARGUMENTS}`,
  `[shell(commands=["ls"])]`,
  `Action: shell\nAction Input: ${ARGUMENTS}`,
])("a model that writes %j is asked again, and none of it is shown", async (written) => {
  for (const reply of [{ text: written }, byCharacter(written)]) {
    upstream.script(reply, shellStep("pwd"));
    const answer = await step(model());
    expect(answer).toMatchObject({ text: "", calls: [{ arguments: '{"commands":["pwd"]}' }] });
    expect(repairsOf(answer)).toEqual(["call_in_text"]);
    expect(upstream.requests[1].body.messages.slice(1)).toEqual([
      { role: "assistant", content: written },
      { role: "user", content: expect.stringContaining("Nothing was run") },
    ]);
  }
});

test.each([
  ["I'll list the files.\n", CALL],
  ["Let me check.\n", `\`\`\`json\n${CALL}\n\`\`\``],
  ["Sure. ", `<tool_call>${CALL}</tool_call>`],
  ["Sure!\n", CALL],
  ["好的，我来列出文件。\n", `\`\`\`json\n${CALL}\n\`\`\``],
  ["I'll list the files.\n", `${CALL}\nLet me know (if you need more).`],
  ["I'll read example.txt first.\n", `<tool_call>${CALL}</tool_call>`],
  ["Let me see what the file contains:\n", `<tool_call>${CALL}</tool_call>`],
  ["I will fetch example.com now:\n", '<function=shell>\n<parameter=commands>["ls"]</parameter>\n</function>'],
])("the words %j before a written call are kept", async (words, written) => {
  upstream.script(byCharacter(words + written), shellStep("ls"));
  expect(await step(model())).toMatchObject({ text: words, calls: [{ name: "shell" }] });
});

test.each([
  `A call looks like this: ${CALL}`,
  `For example:\n\`\`\`json\n${CALL}\n\`\`\``,
  `You would send \`${CALL}\` to list files.`,
  `The file contains:\n<tool_call>${CALL}</tool_call>`,
  `> ${CALL}`,
  `${CALL} is what the log shows.`,
  "Qwen wraps its calls in <tool_call> tags.",
  "Qwen wraps each call in <tool_call> and </tool_call>.",
  "The parser looks for the tag <tool_call>, then reads JSON.",
  "I found 3 lines with [TOOL_CALLS].",
  "The log has 4 <function_call> elements (all closed).",
  `Let me show you one:\n${CALL}`,
  `${CALL}\nThat is only an example.`,
  'I have updated the config:\n```json\n{"name": "build", "arguments": {"target": "x"}}\n```',
  'I have fixed the test:\n```python\nshell(commands=["ls"])\n```',
  "I have added it:\n```xml\n<shell>\n  <executable>sh</executable>\n</shell>\n```",
  '{"name": "Ada", "age": 36}',
  "Run this yourself:\n```sh\nls\n```",
  "shell scripts are short.",
])("%j is an answer", async (text) => {
  for (const reply of [{ text }, byCharacter(text)]) {
    upstream.script(reply);
    expect(await step(model())).toMatchObject({ text, calls: [], reason: "stop" });
  }
});

test.each([
  ["call_in_reasoning", { reasoning: `<tool_call>${CALL}</tool_call>` }],
  ["call_in_reasoning", { reasoning: `<tool_call>${CALL}</tool_call>`, text: "Let me list the files." }],
  ["empty_answer", { reasoning: "I will call the shell tool." }],
  ["call_lost", { text: "Let me list the files:" }],
  ["call_lost", { text: "I'll run it now.\n```bash\nls\n```" }],
  ["call_lost", { finish: "tool_calls" }],
  ["call_lost", { text: "On it.", finish: "tool_calls" }],
  ["call_lost", { usage: { input: 10, output: 40 } }],
])("%s is asked again: %j", async (repair, reply) => {
  upstream.script(reply, shellStep("ls"));
  const answer = await step(model());
  expect([repairsOf(answer), answer.calls.length]).toEqual([[repair], 1]);
});

test("the third written call is an error that names the server's flags", async () => {
  upstream.respondWith(() => ({ text: CALL }));
  expect(await failureOf(step(model()))).toMatchObject({
    status: 502,
    code: "tool_call_not_parsed",
    message: expect.stringMatching(/--tool-call-parser.*--jinja/),
  });
  expect(upstream.requests).toHaveLength(3);
});

test("a model that gives up its call is reported", async () => {
  upstream.script({ text: CALL }, { text: "There are three files." });
  expect((await step(model())).events).toContainEqual({
    type: "warning",
    warning: expect.objectContaining({ code: "nothing_ran" }),
  });
});

test.each([{ tools: [] }, { toolChoice: "none" }])("with %j, a written call is an answer", async (fields) => {
  upstream.script({ text: CALL });
  expect((await step(model(), fields)).text).toBe(CALL);
});

test("the tokens of a discarded answer count against the limit", async () => {
  upstream.script({ text: CALL, usage: { input: 10, output: 30 } }, shellStep("ls"));
  await step(model(), { maxOutputTokens: 100 });
  expect(upstream.requests.map(({ body }) => body.max_tokens)).toEqual([100, 70]);
});

test("JSON that the prompt asks for is an answer", async () => {
  upstream.script({ text: ARGUMENTS });
  expect((await step(model(), { messages: [user("List the build commands as JSON.")] })).text).toBe(ARGUMENTS);
});

test.each([
  { text: "Checking.", finish: "tool_calls" },
  { text: 'Let me write the test:\n```python\nshell(commands=["ls"])\n```' },
  byCharacter('Let me write the test:\n```python\nshell(commands=["ls"])\n```'),
])("what may be an answer is believed the second time, and is not shown twice: %#", async (reply) => {
  upstream.respondWith(() => reply);
  const { text, events } = await step(model());
  expect([text, upstream.requests.length]).toEqual([upstream.requests[1].body.messages[1].content, 2]);
  expect(events).toContainEqual({ type: "warning", warning: expect.objectContaining({ code: "nothing_ran" }) });
});

test("a second answer in other words follows the first", async () => {
  upstream.script({ text: "Checking.", finish: "tool_calls" }, byCharacter("Check done."));
  expect((await step(model())).text).toBe("Checking.\n\nCheck done.");
});
