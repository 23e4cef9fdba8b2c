import OpenAI7 from "openai-7";
import { describe, expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, exited, stdoutOf } from "../support/api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { client, upstream, baseUrl } = await serverForFile();
const strictClient = new OpenAI7({ baseURL: baseUrl, apiKey: API_KEY });
const ask = (extra = {}) =>
  strictClient.responses.stream({ model: "m", input: "go", tools: [AUTO_SHELL], ...extra }).finalResponse();
const bodies = () => upstream.requests.map(({ body }) => body);
const types = (response) => response.output.map(({ type }) => type);
const weather = { type: "function", name: "weather", parameters: { type: "object", properties: {} } };

test("a request with no tools makes no container", async () => {
  upstream.script({ text: "hello" });
  expect((await ask({ tools: undefined })).output_text).toBe("hello");
  expect(bodies()[0].tools).toBeUndefined();
  expect((await client.containers.list()).data).toEqual([]);
});

test("a function call beside a shell call hands the turn to the client, which continues it", async () => {
  upstream.script(
    { calls: [{ name: "weather", arguments: { city: "Oslo" } }, ...shellStep("echo a > f").calls] },
    shellStep("cat f"),
    { text: "done" },
  );
  const tools = [AUTO_SHELL, weather];
  const first = await ask({ tools });
  expect(types(first)).toEqual(["function_call", "shell_call", "shell_call_output"]);
  expect(first.output[0]).toMatchObject({ name: "weather", arguments: '{"city":"Oslo"}', status: "completed" });
  expect(first.tools[1]).toEqual({ ...weather, description: null, strict: null });

  const input = [{ type: "function_call_output", call_id: first.output[0].call_id, output: "rain" }];
  expect(stdoutOf(await ask({ tools, input, previous_response_id: first.id }))).toEqual(["a\n"]);
  expect(bodies()[1].messages.slice(-3)).toMatchObject([
    { tool_calls: [{}, {}] },
    { content: "rain" },
    { content: "exit_code: 0" },
  ]);
});

test.for([undefined, { type: "local", skills: [{ name: "pdf", description: "Reads PDFs", path: "/skills/pdf" }] }])(
  "a shell with the environment %j is run by the client",
  async (environment) => {
    upstream.script(shellStep("hostname"), { text: "done" });
    const tools = [{ type: "shell", environment }];
    const first = await ask({ tools });
    expect(first.output).toMatchObject([
      { type: "shell_call", status: "completed", action: { commands: ["hostname"] }, environment: null },
    ]);
    expect(JSON.stringify(bodies()[0].messages).includes("/skills/pdf")).toBe(environment !== undefined);

    const output = [{ stdout: "laptop\n", stderr: "", outcome: exited(0) }];
    await ask({
      tools,
      previous_response_id: first.id,
      input: [{ type: "shell_call_output", call_id: first.output[0].call_id, output }],
    });
    expect(bodies()[1].messages.at(-1).content).toContain("laptop");
  },
);

describe("tool_choice", () => {
  test.for([
    ["required", 2],
    [{ type: "shell" }, 1],
    [{ type: "function", name: "shell" }, 1],
  ])("%j forces the first step only", async ([tool_choice, offeredFirst]) => {
    upstream.script(shellStep("true"), { text: "done" });
    await ask({ tool_choice, tools: [AUTO_SHELL, weather] });
    expect(bodies().map((body) => [body.tool_choice, body.tools.length])).toEqual([
      ["required", offeredFirst],
      [undefined, 2],
    ]);
  });

  test("none holds even if the upstream ignores it", async () => {
    upstream.script(shellStep("true"), { text: "done" });
    expect(types(await ask({ tool_choice: "none" }))).toEqual(["message"]);
  });

  test("allowed_tools narrows what is offered", async () => {
    upstream.script({ text: "done" });
    await ask({
      tools: [AUTO_SHELL, weather],
      tool_choice: { type: "allowed_tools", mode: "auto", tools: [{ type: "function", name: "weather" }] },
    });
    expect(bodies()[0].tools.map((tool) => tool.function.name)).toEqual(["weather"]);
  });
});

test("max_tool_calls stops further calls, and the model still answers", async () => {
  upstream.script({ calls: [...shellStep("echo a").calls, ...shellStep("echo b").calls] }, { text: "done" });
  const response = await ask({ max_tool_calls: 1 });
  expect([response.status, ...stdoutOf(response)]).toEqual(["completed", "a\n"]);
  expect(bodies()[1].tool_choice).toBe("none");
});

test("max_output_tokens is one budget for all steps", async () => {
  upstream.script(shellStep("true"), { text: "cut of", finish: "length" });
  const response = await ask({ max_output_tokens: 20 });
  expect(bodies().map((body) => body.max_tokens ?? body.max_completion_tokens)).toEqual([20, 15]);
  expect(response).toMatchObject({ status: "incomplete", incomplete_details: { reason: "max_output_tokens" } });
  expect(response.output.at(-1)).toMatchObject({ status: "incomplete", content: [{ text: "cut of" }] });
});

test("text.format, sampling and images reach the model", async () => {
  upstream.script({ text: '{"a":1}' });
  const format = { type: "json_schema", name: "out", schema: { type: "object" }, strict: true };
  const image_url = "data:image/png;base64,AAAA";
  await ask({
    tools: [],
    temperature: 0.2,
    text: { format },
    input: [{ role: "user", content: [{ type: "input_image", image_url }] }],
  });
  expect(bodies()[0]).toMatchObject({
    temperature: 0.2,
    response_format: { type: "json_schema", json_schema: { name: "out", schema: format.schema } },
    messages: [{ content: [{ type: "image_url", image_url: { url: image_url } }] }],
  });
});

test("reasoning becomes an item before the call that it led to", async () => {
  upstream.script({ reasoning: "I should look", ...shellStep("true") }, { text: "done" });
  const response = await ask({ reasoning: { effort: "low" }, include: ["reasoning.encrypted_content"] });
  expect(types(response)).toEqual(["reasoning", "shell_call", "shell_call_output", "message"]);
  expect(response.output[0].summary).toEqual([{ type: "summary_text", text: "I should look" }]);
  expect(bodies()[0].reasoning_effort).toBe("low");
});

test("harmless unknown fields are accepted", async () => {
  upstream.script({ text: "ok" });
  expect(
    (
      await ask({
        tools: [],
        text: {},
        include: [],
        prompt_cache_options: {},
        service_tier: "flex",
        not_yet_invented: 1,
      })
    ).status,
  ).toBe("completed");
});

test.for([
  [{ tools: [{ type: "teleport" }] }, "tools[0].type", "teleport"],
  [{ tools: [{ ...AUTO_SHELL, allowed_callers: ["programmatic"] }] }, "tools[0].allowed_callers", "direct"],
  [{ tools: [AUTO_SHELL, { ...weather, name: "shell" }] }, "tools", "Two tools"],
  [{ tool_choice: { type: "function", name: "absent" } }, "tool_choice", "absent"],
  [{ input: [{ type: "computer_call" }] }, "input[0].type", "computer_call"],
  [{ input: [{ role: "user", content: [{ type: "input_audio" }] }] }, "input[0].content[0].type", "input_audio"],
  [{ prompt: { id: "pmpt_1" } }, "prompt", "instructions"],
  [{ top_logprobs: 3 }, "top_logprobs", "log probabilities"],
  [{ input: [] }, "input", "something to answer"],
])("%j is refused by name", async ([extra, param, words]) => {
  await expect(ask(extra)).rejects.toMatchObject({ status: 400, param, message: expect.stringContaining(words) });
});
