import { describe, expect, test } from "vitest";
import { AUTO_SHELL, collect, containerOf, exited, stdoutOf } from "../support/api.js";
import { allRows, query } from "../support/engine.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";

const { client, upstream, dataDir } = await serverForFile();
const ask = (extra = {}) => client.responses.create({ model: "m", input: "go", tools: [AUTO_SHELL], ...extra });
const user = (content) => ({ role: "user", content });
const sent = () => upstream.requests.at(-1).body.messages.filter(({ role }) => role !== "system");
const writeThenRead = () =>
  upstream.script(shellStep("echo kept > f"), { text: "one" }, shellStep("cat f"), { text: "two" });

describe("turn two finds the container of turn one", () => {
  const bare = ({ call_id, output }) => ({ type: "shell_call_output", call_id, output });
  test.for([
    ["whole items", true, (items) => items],
    ["whole items that were not stored", false, (items) => items],
    [
      "a reference and an output with no id",
      true,
      ([call, output, message]) => [{ type: "item_reference", id: call.id }, bare(output), { id: message.id }],
    ],
    [
      "an unstored call with no environment",
      false,
      ([{ id, call_id, action }, output]) => [
        { type: "shell_call", id, call_id, action: { commands: action.commands } },
        bare(output),
      ],
    ],
    ["a call whose output was trimmed", false, ([call]) => [call]],
    ["only the last message", false, (items) => items.slice(-1)],
  ])("from %s", async ([, store, replay]) => {
    writeThenRead();
    const first = await ask({ store });
    expect(stdoutOf(await ask({ store, input: [user("go"), ...replay(first.output), user("again")] }))).toEqual([
      "kept\n",
    ]);
  });

  test("from a conversation, which gains both turns' items", async () => {
    writeThenRead();
    const { id } = await client.conversations.create({ items: [user("earlier")] });
    await ask({ conversation: id });
    expect(stdoutOf(await ask({ conversation: { id } }))).toEqual(["kept\n"]);
    expect(sent()[0].content).toContain("earlier");
    const turn = ["message", "shell_call", "shell_call_output", "message"];
    expect(
      (await collect(client.conversations.items.list(id, { order: "asc", limit: 2 }))).map(({ type }) => type),
    ).toEqual(["message", ...turn, ...turn]);
  });

  test("across a turn that had no tools, and whose predecessor was deleted", async () => {
    upstream.script(shellStep("echo kept > f"), { text: "one" }, { text: "chat" }, shellStep("cat f"), { text: "two" });
    const first = await ask({ input: "the very first" });
    const second = await ask({ tools: [], previous_response_id: first.id });
    await client.responses.delete(first.id);
    const third = await ask({ previous_response_id: second.id });
    expect(stdoutOf(third)).toEqual(["kept\n"]);
    expect(sent()[0].content).toContain("the very first");

    for (const { id } of [second, third]) await client.responses.delete(id);
    expect(query(dataDir, "select id from items where parent_id = ?", first.id)).toEqual([]);
  });

  test("or gets a new one, and the model is told", async () => {
    writeThenRead();
    const first = await ask();
    await client.containers.delete(containerOf(first));
    const second = await ask({ previous_response_id: first.id });
    expect(containerOf(second)).not.toBe(containerOf(first));
    expect(JSON.stringify(sent())).toContain("container of the earlier turns is gone");
  });

  test("and is refused if it asks for what that container cannot change", async () => {
    writeThenRead();
    const tools = [{ type: "shell", environment: { type: "container_auto", shell_mode: "persistent" } }];
    await expect(ask({ previous_response_id: (await ask()).id, tools })).rejects.toThrow("'shell_mode' cannot change");
  });
});

test("calls of one step are replayed as one step, however they were listed", async () => {
  const calls = (...commands) => ({ calls: commands.flatMap((command) => shellStep(command).calls) });
  upstream.script(calls("echo a", "echo b"), calls("echo c"), { text: "one" }, { text: "two" });
  const first = await ask({ store: false });
  const live = sent();
  await ask({ store: false, input: [user("go"), ...first.output, user("again")] });
  expect(live.map((message) => message.tool_calls?.length ?? message.role)).toEqual([
    "user",
    2,
    "tool",
    "tool",
    1,
    "tool",
  ]);
  expect(sent().slice(0, live.length)).toEqual(live);
});

test("store: false keeps no text", async () => {
  upstream.script(shellStep("echo private-output"), { text: "private-answer" });
  const { id } = await client.responses.create(
    { model: "m", input: "private-input", tools: [AUTO_SHELL], store: false },
    { headers: { "idempotency-key": "k" } },
  );
  await expect(client.responses.retrieve(id)).rejects.toMatchObject({ status: 404 });
  expect(JSON.stringify(allRows(dataDir))).not.toContain("private-");
});

test("input items are listed newest first, with ids and parts", async () => {
  upstream.script({ text: "ok" });
  const { id } = await ask({ tools: [], input: [user("a"), { role: "assistant", content: "b" }, user("c")] });
  expect(await collect(client.responses.inputItems.list(id, { limit: 2 }))).toMatchObject([
    { id: expect.stringMatching(/^msg_/), status: "completed", content: [{ type: "input_text", text: "c" }] },
    { role: "assistant", content: [{ type: "output_text", text: "b" }] },
    { content: [{ text: "a" }] },
  ]);
});

test("input tokens grow with the input", async () => {
  const count = async (input) => (await client.responses.inputTokens.count({ model: "m", input })).input_tokens;
  expect((await count("word ".repeat(800))) - (await count("word"))).toBeCloseTo(1000, -2);
});

test("a conversation and its items can be changed and deleted", async () => {
  const { id } = await client.conversations.create({ metadata: { a: "1" } });
  expect((await client.conversations.update(id, { metadata: { b: "2" } })).metadata).toEqual({ b: "2" });
  const [item] = (await client.conversations.items.create(id, { items: [user("hi")] })).data;
  expect(await client.conversations.items.retrieve(item.id, { conversation_id: id })).toEqual(item);
  expect(await client.conversations.items.delete(item.id, { conversation_id: id })).toMatchObject({
    id,
    metadata: { b: "2" },
  });
  expect((await client.conversations.items.list(id)).data).toEqual([]);
  expect(await client.conversations.delete(id)).toEqual({ id, object: "conversation.deleted", deleted: true });
  await expect(ask({ conversation: id })).rejects.toMatchObject({ status: 404 });
});

test.for([
  [{ previous_response_id: "resp_x" }, 400, "Previous response with id 'resp_x' not found."],
  [{ input: [{ id: "sh_x" }] }, 404, "Item with id 'sh_x' not found."],
  [
    { input: [{ type: "shell_call_output", call_id: "c", output: [{ stdout: "", stderr: "", outcome: exited(0) }] }] },
    400,
    "No tool call found for shell call output with call_id c.",
  ],
  [
    { input: [{ type: "function_call", call_id: "c", name: "f", arguments: "{}" }] },
    400,
    "No tool output found for function call c.",
  ],
  [
    { tools: [{ type: "shell", environment: { type: "container_reference", container_id: "cntr_x" } }] },
    404,
    "Container with id 'cntr_x' not found.",
  ],
])("broken history %j gets OpenAI's words", async ([extra, status, message]) => {
  await expect(ask(extra)).rejects.toMatchObject({ status, message: expect.stringContaining(message) });
});

test("responses are erased after the retention time", async () => {
  const brief = await serverForTest({ retention_days: 0.000_01, sweep_interval_ms: 100 });
  brief.upstream.script({ text: "ok" });
  await brief.client.responses.create({ model: "m", input: "hi" });
  await expect.poll(() => query(brief.dataDir, "select id from responses union all select id from items")).toEqual([]);
});

test("a conversation goes on after its attachment and its container are deleted", async () => {
  upstream.script({ text: "one" }, { text: "two" });
  const file = await client.files.create({ file: new File(["a"], "a.txt"), purpose: "user_data" });
  const first = await ask({ input: [user([{ type: "input_file", file_id: file.id }])] });
  await client.files.delete(file.id);
  await client.containers.delete(containerOf(first));
  await ask({ previous_response_id: first.id });
  expect(JSON.stringify(sent())).toContain("no longer available");
});
