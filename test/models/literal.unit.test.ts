import { expect, test } from "vitest";
import { textContent } from "../../src/models/model.js";
import { answered, failureOf, routerWith, SHELL, step, system, user } from "../support/models.js";

const literal = routerWith({}).resolve("literal");
const exit = (exit_code: number) => ({ type: "exit", exit_code });

test.each([
  ["the whole text", " echo one\necho two\n", ["echo one\necho two"]],
  ["each fenced block", "Run\n```sh\nls\npwd\n```\nthen\n~~~\nid\n~~~", ["ls\npwd", "id"]],
  ["a block with Windows line ends", "```\r\nls\r\n```\r\n", ["ls"]],
  ["a block that holds a shorter fence", "````\ncat <<E\n```\nE\n````", ["cat <<E\n```\nE"]],
  ["an indented block", "1. Do\n   ```\n   cat <<E\n    x\n   E\n   ```", ["cat <<E\n x\nE"]],
  ["a block that is never closed", "```bash\nls", ["ls"]],
])("runs %s", async (_name, text, commands) => {
  const { calls } = await step(literal, { messages: [system("be good"), user("a note"), user(text)] });
  expect(calls.map((call) => [call.name, JSON.parse(call.arguments)])).toEqual([["shell", { commands }]]);
});

test("answers with the output, and says how a command failed", async () => {
  const shellOutput = [
    { stdout: "one", stderr: "", outcome: exit(0) },
    { stdout: "two\n", stderr: "bad\n", outcome: exit(3) },
    { stdout: "", stderr: "", outcome: { type: "timeout" } },
  ];
  const { text, calls } = await step(literal, { messages: answered(await step(literal), { shellOutput }) });
  expect(text).toBe("one\ntwo\nbad\n[exit code 3]\n[timed out]");
  expect(calls).toEqual([]);
});

test("runs the next user message of a conversation", async () => {
  const { calls } = await step(literal, { messages: [...answered(await step(literal)), user("pwd")] });
  expect(calls[0].arguments).toBe('{"commands":["pwd"]}');
});

test("uses python where there is no shell, and answers with its result", async () => {
  const tools = [{ name: "python" }];
  const first = await step(literal, { tools, messages: [user("```python\nx = 2\n```\n```\nprint(x)\n```")] });
  expect(first.calls[0]).toMatchObject({ name: "python", arguments: JSON.stringify({ code: "x = 2\nprint(x)" }) });
  expect((await step(literal, { tools, messages: answered(first, { content: textContent("2") }) })).text).toBe("2");
});

test.each([
  ["tools", { tools: [{ name: "shell" }] }],
  ["tool_choice", { toolChoice: "none" as const }],
  ["tool_choice", { tools: [SHELL, { name: "other" }], toolChoice: { name: "other" } }],
  ["input", { messages: [user("  ")] }],
  ["input", { messages: [system("ls")] }],
])("refuses a request that lets it run nothing, and names %s", async (param, fields) => {
  expect(await failureOf(step(literal, fields))).toMatchObject({ status: 400, param });
});
