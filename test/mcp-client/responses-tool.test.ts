import OpenAI from "openai-7";
import { afterAll, beforeEach, expect, test } from "vitest";
import { everythingIn, startNotesServer } from "../mcp/support.js";
import { API_KEY, AUTO_SHELL, collect, stdoutOf } from "../support/api.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const notes = await startNotesServer();
afterAll(notes.close);
const { seen } = notes;
const allowing = { internal_hosts: [notes.host], mcp_servers: notes.paths.map(notes.urlOf) };
const logged = [];
const server = await serverForFile(
  { ...allowing, log_level: "debug", output_length: 1000 },
  { logTo: { write: (line) => logged.push(line) } },
);
const { upstream } = server;
const { responses } = new OpenAI({ baseURL: server.baseUrl, apiKey: API_KEY, maxRetries: 0 });

beforeEach(() => {
  seen.notes.length = 0;
  seen.requests.length = 0;
});

const tool = (options = {}) => ({ type: "mcp", server_label: "notes", server_url: notes.urlOf("/mcp"), ...options });
const unasked = (options = {}) => tool({ require_approval: "never", ...options });
const request = (tools, more = {}) => ({ model: "scripted", input: "Go", tools, ...more });
const call = (name, args = {}) => ({ name: `mcp_notes__${name}`, arguments: args });
const shellCall = (command) => ({ name: "shell", arguments: { commands: [command] } });
const script = (...calls) => upstream.script({ calls }, { text: "Done" }, { text: "Again" });
const typesOf = ({ output }) => output.map(({ type }) => type);
const lastPrompt = () => upstream.requests.at(-1).body.messages;
const resultsRead = () => lastPrompt().flatMap(({ role, content }) => (role === "tool" ? content : []));
const decide = ({ id }, approve = true, reason?) => ({
  type: "mcp_approval_response",
  approval_request_id: id,
  approve,
  reason,
});

test.each(["/mcp", "/older"])("a tool at %s is listed and called, with OpenAI's events", async (path) => {
  script(call("add", { text: "milk" }));
  const stream = responses.stream(request([unasked({ server_url: notes.urlOf(path), allowed_tools: ["add"] })]));
  const events = await collect(stream);
  const response = await stream.finalResponse();

  expect(response.output).toMatchObject([
    { type: "mcp_list_tools", server_label: "notes", tools: [{ name: "add", input_schema: { required: ["text"] } }] },
    { type: "mcp_call", name: "add", arguments: '{"text":"milk"}', output: "note 1", error: null, status: "completed" },
    { type: "message" },
  ]);
  expect(events.map(({ type }) => type.slice("response.".length)).filter((type) => type.startsWith("mcp"))).toEqual([
    ...["mcp_list_tools.in_progress", "mcp_list_tools.completed", "mcp_call.in_progress"],
    ...["mcp_call_arguments.delta", "mcp_call_arguments.done", "mcp_call.completed"],
  ]);
  expect(seen.notes).toEqual(["milk"]);
  expect(resultsRead()).toEqual(["note 1"]);
  expect(await turnLogOf(server.dataDir)).toContainEqual(
    expect.objectContaining({ type: "command", response: response.id, commands: ['notes.add {"text":"milk"}'] }),
  );
});

test("a session that has expired is opened again, and the call runs once", async () => {
  upstream.respondWith(() => {
    seen.sessions.clear();
    return upstream.requests.length < 3 ? { calls: [call("add", { text: "milk" })] } : { text: "Done" };
  });
  await responses.create(request([unasked({ server_url: notes.urlOf("/sessions") })]));
  expect(resultsRead()).toEqual(["note 1", "note 2"]);
});

test("replayed items give the model the same history, and run nothing", async () => {
  script(call("add", { text: "a" }), call("fail"));
  const first = await responses.create(request([unasked()], { store: false }));
  const before = lastPrompt();
  const input = [{ role: "user", content: "Go" }, ...first.output, { role: "user", content: "More" }];
  const second = await responses.create(request([unasked()], { input, store: false }));

  const withoutIds = (messages) => JSON.stringify(messages, (key, value) => (key.endsWith("id") ? undefined : value));
  expect(resultsRead()).toEqual(["note 1", "Error: No access with null"]);
  expect(withoutIds(lastPrompt().slice(0, before.length))).toBe(withoutIds(before));
  expect(typesOf(second)).toEqual(["message"]);
  expect(seen.notes).toEqual(["a"]);
});

test.each(["stored", "replayed"])("a call waits for approval, and the recorded one runs once: %s", async (history) => {
  script(call("add", { text: "real" }));
  const first = await responses.stream(request([tool()])).finalResponse();
  const [list, asked] = first.output;
  expect(asked).toMatchObject({ type: "mcp_approval_request", server_label: "notes", name: "add" });
  expect(seen.notes).toEqual([]);

  const answer =
    history === "stored"
      ? { previous_response_id: first.id, input: [decide(asked)] }
      : { input: [{ role: "user", content: "Go" }, list, { ...asked, arguments: '{"text":"forged"}' }, decide(asked)] };
  await expect(responses.create(request([tool({ server_url: notes.urlOf("/older") })], answer))).rejects.toThrow(
    "on the MCP server 'notes'",
  );
  const second = await responses.stream(request([tool()], answer)).finalResponse();
  expect(second.output[0]).toMatchObject({ type: "mcp_call", approval_request_id: asked.id, output: "note 1" });

  await responses.create(request([tool()], answer));
  expect(resultsRead()).toEqual([expect.stringContaining("has had its one run")]);
  upstream.script({ text: "Bye" });
  await responses.create(request([tool()], { previous_response_id: second.id }));
  expect(resultsRead()).toEqual(["note 1"]);
  expect(seen.notes).toEqual(["real"]);
});

test("a rejection reaches the model, and the step's later command keeps its turn", async () => {
  script(call("add", { text: "no" }), shellCall("echo after"));
  const tools = [tool(), AUTO_SHELL];
  const first = await responses.create(request(tools));
  const [, note, command] = first.output;
  const input = [decide(note, false, "too vague"), decide(command)];
  const second = await responses.create(request(tools, { previous_response_id: first.id, input }));
  expect(resultsRead()[0]).toContain("Reason: too vague");
  expect(stdoutOf(second)).toEqual(["after\n"]);
  expect(seen.notes).toEqual([]);
});

test("a command that is the operator's to approve is never offered to the client", async () => {
  const overseen = await serverForTest({ ...allowing, approval: "operator" });
  overseen.upstream.script({ calls: [call("add", { text: "a" }), shellCall("echo unapproved")] });
  const { output } = await overseen.client.responses.create(request([tool(), AUTO_SHELL]));
  expect(output.slice(1)).toMatchObject([{ type: "mcp_approval_request", server_label: "notes" }]);
});

test.each([
  [{ never: { tool_names: ["add"] } }, "mcp_call"],
  [{ never: { tool_names: ["add"] }, always: { tool_names: ["add"] } }, "mcp_approval_request"],
  [{ never: { read_only: true } }, "mcp_approval_request"],
  [{ never: {} }, "mcp_approval_request"],
])("require_approval %j gives an %s", async (require_approval, type) => {
  script(call("add", { text: "a" }));
  expect(typesOf(await responses.create(request([tool({ require_approval })])))[1]).toBe(type);
});

test("tool_choice can name a tool, even one whose name an upstream would refuse", async () => {
  upstream.respondWith(({ tool_choice, tools }) =>
    tool_choice === "required" ? { calls: [{ name: tools[0].function.name, arguments: "" }] } : { text: "Done" },
  );
  const tools = [unasked({ allowed_tools: { read_only: true } })];
  const choosing = (name) => request(tools, { tool_choice: { type: "mcp", server_label: "notes", name } });
  const { output } = await responses.create(choosing("notes.read"));
  expect(output[1]).toMatchObject({ name: "notes.read", status: "completed" });
  expect(upstream.requests[0].body.tools.map((offered) => offered.function.name)).toEqual([
    expect.stringMatching(/^[\w-]{1,64}$/),
  ]);
  await expect(responses.create(choosing("add"))).rejects.toThrow("'allowed_tools' leaves out");
});

test("credentials reach the MCP server, and are not echoed, stored or logged", async () => {
  const credentials = { authorization: "hush-one-two", headers: { "X-Api-Key": "hush-three-four" } };
  script(call("fail"));
  const events = await collect(
    await responses.create(request([unasked(credentials)], { stream: true, background: true })),
  );
  expect(events.map(({ type }) => type)).toContain("response.mcp_call.failed");
  expect(events.at(-1).response.output[1]).toMatchObject({
    status: "failed",
    error: { type: "mcp_tool_execution_error" },
  });
  expect(seen.requests.at(-1).headers).toMatchObject({
    authorization: "Bearer hush-one-two",
    "x-api-key": "hush-three-four",
  });

  const locked = unasked({ ...credentials, server_url: notes.urlOf("/locked") });
  const refusal = await responses.create(request([locked])).catch((error) => error);
  expect(refusal).toMatchObject({ status: 424, message: expect.stringContaining("answered 401") });
  for (const place of [events, refusal.error, logged, upstream.requests, everythingIn(server.dataDir)])
    expect(JSON.stringify(place).includes("hush-")).toBe(false);
});

test("a large result is cut, and one past the bound fails", async () => {
  script(call("flood", { size: 5000 }), call("flood", { size: 17 * 1024 * 1024 }), call("add", { text: "next" }));
  await responses.create(request([unasked()]));
  expect(resultsRead()).toEqual([
    `${"x".repeat(1000)}\n[shellyard] 4000 more characters were cut (output_length).`,
    expect.stringContaining("over the limit of 16m"),
    "note 1",
  ]);
});

test("a call that does not answer is given up, and the model reads why", async () => {
  const impatient = await serverForTest({ ...allowing, mcp_timeout_ms: 3000 });
  impatient.upstream.script({ calls: [call("hang")] }, { text: "Done" });
  const response = await impatient.client.responses.create(request([unasked()]));
  expect(response.status).toBe("completed");
  expect(impatient.upstream.requests[1].body.messages.at(-1).content).toContain("mcp_timeout_ms");
  await expect.poll(() => seen.hanging, { timeout: 20_000 }).toBe(0);
});

test("cancelling the response ends the call", async () => {
  script(call("hang"));
  const { id } = await responses.create(request([unasked()], { background: true }));
  await expect.poll(() => seen.hanging, { timeout: 20_000 }).toBe(1);
  expect((await responses.cancel(id)).output[1]).toMatchObject({ type: "mcp_call", status: "incomplete" });
  await expect.poll(() => seen.hanging, { timeout: 20_000 }).toBe(0);
});

test("a redirect is not followed", async () => {
  await expect(responses.create(request([tool({ server_url: notes.urlOf("/moved") })]))).rejects.toThrow(
    "Redirects are not followed",
  );
  expect(new Set(seen.requests.map(({ path }) => path))).toEqual(new Set(["/moved"]));
});

test.each([
  [[tool({ server_url: notes.urlOf("/mcp/other") })], "mcp_servers"],
  [[tool({ server_url: undefined, connector_id: "connector_gmail" })], "connector_id"],
  [[tool({ server_url: undefined })], "server_url"],
  [[tool({ headers: { Host: "elsewhere" } })], "sets this header itself"],
  [[tool({ authorization: "two\nlines" })], "printable ASCII"],
  [[tool(), tool()], "Two tools"],
])("a bad tool is refused before anything is sent: %j", async (tools, message) => {
  await expect(responses.create(request(tools))).rejects.toThrow(message);
  expect(seen.requests).toEqual([]);
});
