import { expect, test } from "vitest";
import { AUTO_SHELL, collect, eventsOf, stdoutOf } from "../support/api.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const server = await serverForFile({ approval: "operator" });
const { upstream } = server;
const bot = await withNewKey(server, { name: "bot" });
const ada = await withNewKey(server, { name: "reviewer", role: "approver" });
const request = { model: "m", input: "go", tools: [AUTO_SHELL] };
const APPEND = "echo x >> f; cat f";

const decide = ({ client }, { id }, body) => client.post(`/approvals/${id}`, { body });

async function pendingOn({ client }) {
  const list = async () => (await client.get("/approvals?status=pending")).data;
  await expect.poll(list).toHaveLength(1);
  return (await list())[0];
}

test("a response waits until a key that may approve does, and who did is on record", async () => {
  upstream.script(shellStep(APPEND), { text: "done" });
  const response = bot.client.responses.create(request).then((whole) => whole);
  const approval = await pendingOn(ada);
  expect(approval).toMatchObject({
    mode: "operator",
    requested_by: "bot",
    arguments: JSON.stringify({ commands: [APPEND] }),
  });

  await expect(decide(bot, approval, { approve: true })).rejects.toMatchObject({ status: 403 });
  expect(await decide(ada, approval, { approve: true })).toMatchObject({ status: "approved", decided_by: "reviewer" });
  expect(stdoutOf(await response)).toEqual(["x\n"]);
  await expect(decide(ada, approval, { approve: false })).rejects.toMatchObject({ status: 409 });
  expect(await turnLogOf(server.dataDir, approval.container_id)).toContainEqual(
    expect.objectContaining({ type: "approval", status: "approved", by: "reviewer", commands: [APPEND] }),
  );
});

test("a plain response is kept alive while it waits, and a rejection goes to the model with its reason", async () => {
  upstream.script(shellStep(APPEND), { text: "ok" });
  const waiting = await bot.send("POST", "/responses", request);
  await decide(ada, await pendingOn(ada), { approve: false, reason: "too risky" });
  const text = await waiting.text();
  expect(text).toMatch(/^ +\{/);
  expect(JSON.parse(text).output.map(({ type }) => type)).toEqual(["message"]);
  expect(upstream.requests[1].body.messages.at(-1).content).toMatch(/operator rejected.*too risky/);
});

test("exec waits too, and a caller who leaves cancels the approval", async () => {
  const id = await bot.create();
  const rejected = bot.run(id, APPEND).catch((error) => error);
  await decide(ada, await pendingOn(ada), { approve: false });
  expect(await rejected).toMatchObject({ status: 403, code: "command_rejected" });

  const drop = new AbortController();
  bot.exec(id, { commands: [APPEND] }, { signal: drop.signal }).catch(() => {});
  const abandoned = await pendingOn(ada);
  drop.abort();
  await expect.poll(() => ada.client.get(`/approvals/${abandoned.id}`)).toMatchObject({ status: "cancelled" });

  const approved = bot.run(id, APPEND);
  await decide(ada, await pendingOn(ada), { approve: true });
  expect((await approved).stdout).toBe("x\n");
});

test("with no decision in time, the command is not run and the model is told", async () => {
  const own = await serverForTest({ approval: "operator", approval_timeout_ms: 200, sweep_interval_ms: 100 });
  own.upstream.script(shellStep(APPEND), { text: "ok" });
  expect(stdoutOf(await own.client.responses.create(request))).toEqual([]);
  expect(own.upstream.requests[1].body.messages.at(-1).content).toContain("approval_timeout_ms");
});

test.for([
  ["SIGKILL", true],
  ["SIGTERM", false],
])("after %s a waiting response (background: %s) waits on, and then finishes", async ([signal, background]) => {
  const { start } = installation("--approval", "operator", "--upstream-url", upstream.url);
  const before = await start();
  upstream.script({ text: "Let me.", ...shellStep(APPEND) }, { text: "done" });
  before.send("POST", "/responses", { ...request, background }).catch(() => {});
  const approval = await pendingOn(before);
  await before.stop(signal);

  const after = await start();
  const events = background && eventsOf(await after.send("GET", `/responses/${approval.response_id}?stream=true`));
  await decide(after, await pendingOn(after), { approve: true });
  if (events) expect((await collect(events)).at(-1).type).toBe("response.completed");
  await expect.poll(async () => (await after.client.responses.retrieve(approval.response_id)).status).toBe("completed");
  expect(stdoutOf(await after.client.responses.retrieve(approval.response_id))).toEqual(["x\n"]);
  expect(upstream.requests[1].body.messages).toMatchObject([
    { role: "user" },
    { content: "Let me.", tool_calls: [{}] },
    { role: "tool" },
  ]);
});
