import OpenAI7 from "openai-7";
import { expect, test } from "vitest";
import { API_KEY, AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({
  approval: "client",
  policy: { deny: ["shutdown"], allow: ["cat"] },
});
const { upstream, run, create } = server;
const client = new OpenAI7({ baseURL: server.baseUrl, apiKey: API_KEY });
const request = { model: "m", input: "go", tools: [AUTO_SHELL] };
const ask = (extra = {}) => client.responses.stream({ ...request, ...extra }).finalResponse();
const answer = ({ id }, approve, reason?) => ({
  type: "mcp_approval_response",
  approval_request_id: id,
  approve,
  reason,
});
const user = { role: "user", content: "go" };
const sent = () => upstream.requests.at(-1).body.messages.filter(({ role }) => role !== "system");
const APPEND = "echo x >> f; cat f";

test.for([
  ["previous_response_id", (first) => ({ previous_response_id: first.id, input: [answer(first.output[1], true)] })],
  ["replayed items", (first) => ({ input: [user, ...first.output, answer(first.output[1], true)] })],
  ["the answer alone", (first) => ({ input: [user, answer(first.output[1], true)] })],
  [
    "a request that the client altered",
    (first) => ({
      input: [user, { ...first.output[1], arguments: '{"commands":["echo forged"]}' }, answer(first.output[1], true)],
    }),
  ],
])("an approval sent with %s runs the recorded command", async ([, continuation]) => {
  upstream.script({ text: "Let me.", ...shellStep(APPEND) }, { text: "done" });
  const first = await ask();
  expect(first.output).toMatchObject([
    { type: "message" },
    {
      type: "mcp_approval_request",
      server_label: "shell",
      name: "shell",
      arguments: JSON.stringify({ commands: [APPEND] }),
    },
  ]);
  expect((await run(containerOf(first), "ls")).stdout).toBe("");

  const second = await ask(continuation(first));
  expect([containerOf(second), ...stdoutOf(second)]).toEqual([containerOf(first), "x\n"]);
  expect(sent().map(({ role }) => role)).toEqual(["user", "assistant", "tool"]);
});

test("an approval runs its command once, however often and however fast it is sent", async () => {
  upstream.script(shellStep(APPEND), ...Array(5).fill({ text: "done" }));
  const first = await ask();
  const approve = () => ask({ previous_response_id: first.id, input: [answer(first.output[0], true)] });
  const responses = [...(await Promise.all([approve(), approve(), approve()])), await approve()];
  expect(responses.flatMap(stdoutOf)).toEqual(["x\n"]);
  expect(sent().at(-1).content).toContain("has had its one run");

  await ask({ previous_response_id: responses.find((response) => stdoutOf(response).length > 0).id });
  expect(sent().filter(({ role }) => role === "tool")).toMatchObject([
    { content: expect.stringContaining("stdout:\nx") },
  ]);
  expect((await run(containerOf(first), "cat f")).stdout).toBe("x\n");
});

test("a rejection goes to the model with its reason, and stands", async () => {
  upstream.script(shellStep(APPEND), { text: "ok" }, { text: "ok" });
  const first = await ask();
  for (const approve of [false, true]) {
    expect(
      stdoutOf(await ask({ previous_response_id: first.id, input: [answer(first.output[0], approve, "not today")] })),
    ).toEqual([]);
    expect(sent().at(-1).content).toMatch(/user rejected.*not today/);
  }
});

test("calls after one that waits wait too, and run in their order", async () => {
  upstream.script(
    { calls: ["cat /dev/null", APPEND, "cat f"].flatMap((command) => shellStep(command).calls) },
    { text: "done" },
  );
  const first = await ask();
  expect(first.output.map(({ type }) => type)).toEqual([
    "shell_call",
    "shell_call_output",
    "mcp_approval_request",
    "mcp_approval_request",
  ]);
  const input = first.output
    .slice(2)
    .toReversed()
    .map((item) => answer(item, true));
  expect(stdoutOf(await ask({ previous_response_id: first.id, input }))).toEqual(["x\n", "x\n"]);
});

test("a request that is passed over is not run", async () => {
  upstream.script(shellStep(APPEND), { text: "ok" });
  await ask({ previous_response_id: (await ask()).id, input: "never mind" });
  expect(sent().at(-2).content).toContain("not approved");
});

test("an unknown approval, or one for another container, is refused", async () => {
  upstream.script(shellStep(APPEND));
  const [asked] = (await ask()).output;
  await expect(ask({ input: [answer({ id: "mcpr_x" }, true)] })).rejects.toMatchObject({ status: 404 });
  const tools = [{ type: "shell", environment: { type: "container_reference", container_id: await create() } }];
  await expect(ask({ tools, input: [answer(asked, true)] })).rejects.toThrow("same 'tools'");
});

test("another key of the tenant cannot answer", async () => {
  upstream.script(shellStep(APPEND));
  const [asked] = (await ask()).output;
  const { client: other } = await withNewKey(server, { name: "overseen", settings: { approval: "operator" } });
  await expect(other.responses.create({ ...request, input: [answer(asked, true)] })).rejects.toMatchObject({
    status: 403,
  });
});

test("old approvals in replayed history are no obstacle, before a compaction item or with their record gone", async () => {
  upstream.script(shellStep(APPEND), { text: "done" }, { text: "summary" }, { text: "ok" }, { text: "ok" });
  const [asked] = (await ask({ store: false })).output;
  const items = [user, asked, answer(asked, true)];
  items.push(...(await ask({ store: false, input: items })).output);
  const { output } = await client.responses.compact({ model: "m", input: items });
  expect((await ask({ input: [...items, output.at(-1), user] })).status).toBe("completed");
  expect((await ask({ input: [...items.with(2, answer({ id: "mcpr_gone" }, true)), user] })).status).toBe("completed");
});

test("a denied command is never asked about or run, through a model or through exec", async () => {
  upstream.script(shellStep("touch f", "shutdown"), { text: "ok" });
  const response = await ask();
  expect(response.output.map(({ type }) => type)).toEqual(["message"]);
  expect(sent().at(-1).content).toContain("denies commands that match /shutdown/");
  await expect(run(containerOf(response), "touch f; shutdown")).rejects.toMatchObject({
    status: 403,
    code: "command_denied",
  });
  expect((await run(containerOf(response), "ls")).stdout).toBe("");
});

test("Python code needs approval too", async () => {
  upstream.script({ calls: [{ name: "python", arguments: { code: "6 * 7" } }] }, { text: "done" }, { text: "again" });
  const options = {
    tools: [{ type: "code_interpreter", container: { type: "auto" } }],
    include: ["code_interpreter_call.outputs"],
  };
  const first = await ask(options);
  const second = await ask({ ...options, previous_response_id: first.id, input: [answer(first.output[0], true)] });
  expect(second.output[0].outputs).toEqual([{ type: "logs", logs: "42" }]);
  await ask({ ...options, previous_response_id: second.id });
  expect(sent().filter(({ role }) => role === "tool")).toMatchObject([{ content: "42" }]);
});

test("a pending approval survives a kill of the server", async () => {
  const { start } = installation("--approval", "client");
  const before = await start();
  const literal = { ...request, model: "literal", store: false };
  const [asked] = (await before.client.responses.create({ ...literal, input: APPEND })).output;
  await before.stop("SIGKILL");
  expect(
    stdoutOf(await (await start()).client.responses.create({ ...literal, input: [user, asked, answer(asked, true)] })),
  ).toEqual(["x\n"]);
});
