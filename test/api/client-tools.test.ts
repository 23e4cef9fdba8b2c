import OpenAI7 from "openai-7";
import { describe, expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, stdoutOf } from "../support/api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const { upstream, baseUrl } = await serverForFile();
const refusing = await serverForFile({ missing_tools: "refuse" });
const client = new OpenAI7({ baseURL: baseUrl, apiKey: API_KEY });
const ask = (extra) => client.responses.stream({ model: "m", input: "go", ...extra });
const call = (name, args) => ({ calls: [{ name, arguments: args }] });
const offered = (step = 0) => upstream.requests[step].body.tools?.map((tool) => tool.function.name);
const lastMessages = () => upstream.requests.at(-1).body.messages.slice(-2);

const sql = { type: "custom", name: "sql" };
const find = { type: "function", name: "find", parameters: { type: "object", properties: {} } };
const crm = { type: "namespace", name: "crm", description: "Customers.", tools: [find, sql] };
const patch = { type: "update_file", path: "a.txt", diff: "@@\n-a\n+b\n" };
const search = { type: "tool_search", execution: "client", parameters: { type: "object" } };

describe.for([
  {
    tool: sql,
    seenAs: "sql",
    args: { input: 'SELECT "é"\n' },
    item: { type: "custom_tool_call", name: "sql", input: 'SELECT "é"\n' },
    result: { type: "custom_tool_call_output", output: "3 rows" },
    told: "3 rows",
  },
  {
    tool: { type: "apply_patch" },
    seenAs: "apply_patch",
    args: patch,
    item: { type: "apply_patch_call", operation: patch },
    result: { type: "apply_patch_call_output", status: "failed", output: "No such line." },
    told: "The patch failed.\nNo such line.",
  },
  {
    tool: crm,
    seenAs: "crm__find",
    args: { who: "Ann" },
    item: { type: "function_call", namespace: "crm", name: "find", arguments: '{"who":"Ann"}' },
    result: { type: "function_call_output", output: "found" },
    told: "found",
  },
  {
    tool: search,
    seenAs: "tool_search",
    args: { query: "customers" },
    item: { type: "tool_search_call", execution: "client", arguments: { query: "customers" } },
    result: { type: "tool_search_output", execution: "client", tools: [crm] },
    told: "These tools can now be called: crm__find, crm__sql.",
  },
])("a $tool.type tool", ({ tool, seenAs, args, item, result, told }) => {
  test.for(["stored", "replayed"])("is called and answered, with a %s history", async (history) => {
    upstream.script(call(seenAs, args), { text: "done" });
    const first = await ask({ tools: [tool], store: history === "stored" }).finalResponse();
    expect(first.output).toMatchObject([{ ...item, status: "completed" }]);

    const answer = { ...result, call_id: first.output[0].call_id };
    const past =
      history === "stored"
        ? { previous_response_id: first.id, input: [answer] }
        : { input: [{ role: "user", content: "go" }, ...first.output, answer] };
    expect((await ask({ tools: [tool], ...past }).finalResponse()).output_text).toBe("done");
    const [made, answered] = lastMessages();
    expect(made.tool_calls[0].function.name).toBe(seenAs);
    expect(JSON.parse(made.tool_calls[0].function.arguments)).toEqual(args);
    expect(answered).toMatchObject({ role: "tool", tool_call_id: made.tool_calls[0].id, content: told });
  });

  test("must be answered before the conversation goes on", async () => {
    upstream.script(call(seenAs, args));
    const { id } = await ask({ tools: [tool] }).finalResponse();
    await expect(ask({ previous_response_id: id }).finalResponse()).rejects.toThrow("No tool output found");
  });
});

test("a custom tool's input is streamed, and its grammar is shown to the model", async () => {
  upstream.script(call("sql", { input: "SELECT 1" }));
  const format = { type: "grammar", syntax: "regex", definition: "SELECT [0-9]+" };
  const events = [];
  for await (const event of ask({ tools: [{ ...sql, format }, find], tool_choice: sql })) events.push(event);
  expect(events.filter(({ type }) => type.includes("custom_tool_call"))).toMatchObject([
    { type: "response.custom_tool_call_input.delta", delta: "SELECT 1" },
    { type: "response.custom_tool_call_input.done", input: "SELECT 1" },
  ]);
  const { tools, tool_choice } = upstream.requests[0].body;
  expect(tools[0].function.parameters.properties.input.description).toContain("SELECT [0-9]+");
  expect([offered(), tool_choice]).toEqual([["sql"], "required"]);
});

test("the hosted shell runs beside a call that the client runs", async () => {
  upstream.script({ calls: [...shellStep("echo hosted").calls, ...call("apply_patch", patch).calls] });
  const response = await ask({ tools: [AUTO_SHELL, { type: "apply_patch" }] }).finalResponse();
  expect(response.output.map(({ type }) => type)).toEqual(["shell_call", "shell_call_output", "apply_patch_call"]);
  expect(stdoutOf(response)).toEqual(["hosted\n"]);
});

test("items of the input add tools", async () => {
  upstream.script({ text: "ok" });
  const tools = [{ ...crm, name: "functions" }, crm];
  const input = [
    { type: "additional_tools", role: "developer", tools },
    { role: "user", content: "go" },
  ];
  await ask({ input }).finalResponse();
  expect(offered()).toEqual(["find", "sql", "crm__find", "crm__sql"]);
});

test("added tools outlast /responses/compact", async () => {
  upstream.script({ text: "A summary." }, { text: "ok" });
  const input = [
    { type: "additional_tools", role: "developer", tools: [find] },
    { role: "user", content: "go" },
  ];
  const { output } = await client.responses.compact({ model: "m", input });
  await ask({ input: output }).finalResponse();
  expect(offered(1)).toEqual(["find"]);
});

test.for(["crm", 7])("tool_choice finds a plain function whatever its namespace: %j", async (namespace) => {
  upstream.script(call("find", {}));
  await ask({ tools: [find, sql], tool_choice: { type: "function", name: "find", namespace } }).finalResponse();
  expect(offered()).toEqual(["find"]);
});

test("the limit on tools counts those of namespaces", async () => {
  const tools = Array.from({ length: 501 }, (_, index) => ({ ...crm, name: `n${index}` }));
  await expect(ask({ tools }).finalResponse()).rejects.toThrow("over 1000 tools");
});

describe("a hosted tool that Shellyard lacks", () => {
  const tools = [{ type: "web_search" }, find];

  test("is left out with a warning", async () => {
    upstream.script({ text: "ok" });
    const { warnings } = await ask({ tools }).finalResponse();
    expect(warnings).toEqual([{ code: "tool_left_out", message: expect.stringContaining("web_search") }]);
    expect(offered()).toEqual(["find"]);
  });

  test.for([
    [{ tools, tool_choice: { type: "web_search" } }, "tool_choice"],
    [{ tools, tool_choice: { type: "allowed_tools", mode: "required", tools: [tools[0]] } }, "tool_choice"],
    [{ tools: [tools[0]], tool_choice: "required" }, "tools[0].type"],
  ])("is refused if it is forced: %j", async ([request, param]) => {
    await expect(ask(request).finalResponse()).rejects.toMatchObject({ status: 400, param });
  });

  test("is refused if the operator says so", async () => {
    const asking = refusing.client.responses.create({ model: "m", input: "go", tools });
    await expect(asking).rejects.toMatchObject({ status: 400, param: "tools[0].type" });
  });
});
