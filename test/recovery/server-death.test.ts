import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { AUTO_SHELL, collect, containerOf, eventsOf, exited, stdoutOf } from "../support/api.js";
import { sandboxesOf, sandboxOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { shellStep, startScriptedUpstream } from "../support/scripted-upstream.js";

const upstream = await startScriptedUpstream();
afterAll(upstream.close);

const request = { model: "m", input: "go", tools: [AUTO_SHELL] };
const ONCE = "echo ran >> log; until [ -e go ]; do sleep 0.05; done; echo finished";
const keyed = { headers: { "idempotency-key": "the-key" } };
const hasStarted = (server, id) => expect.poll(async () => (await server.run(id, "cat log")).stdout).toMatch(/ran/);

test.for(["SIGKILL", "SIGTERM"])("after %s, sessions are adopted with their files, jobs and shell", async (signal) => {
  const { start } = installation();
  const first = await start();
  const id = await first.create({ shell_mode: "persistent" });
  await first.run(id, "echo kept > f; A=1; sleep 700 &");
  expect(await first.stop(signal)).toBe(signal === "SIGTERM" ? 0 : null);

  expect(await (await start()).run(id, "cat f; echo $A; pgrep -cx sleep")).toMatchObject({
    stdout: "kept\n1\n1\n",
    stderr: "",
  });
});

test.for(["SIGKILL", "SIGTERM"])(
  "a response that %s cuts off fails with its finished steps, and can be continued",
  async (signal) => {
    const { start } = installation("--upstream-url", upstream.url);
    const first = await start();
    upstream.script(
      { text: "whole" },
      shellStep("echo one"),
      shellStep("echo two", ONCE, "touch never"),
      shellStep("cat log; ls"),
      { text: "done" },
    );
    const whole = await first.client.responses.create({ ...request, tools: [] });
    const { response } = (
      await eventsOf(await first.send("POST", "/responses", { ...request, stream: true }, keyed)).next()
    ).value;
    await hasStarted(first, containerOf(response));
    await first.stop(signal);

    const { client } = await start();
    expect(await client.responses.retrieve(whole.id)).toEqual(whole);
    const cutOff = await client.responses.retrieve(response.id);
    expect(cutOff).toMatchObject({
      status: "failed",
      error: { code: "server_restarted" },
      usage: { total_tokens: 30 },
    });
    expect(stdoutOf(cutOff)).toEqual(["one\n", "two\n", "", ""]);
    expect(cutOff.output[3].output.map(({ outcome }) => outcome.exit_code)).toEqual([0, -1, -1]);

    await expect(collect(await client.responses.create({ ...request, stream: true }, keyed))).rejects.toThrow(
      "server stopped",
    );
    expect(stdoutOf(await client.responses.create({ ...request, previous_response_id: cutOff.id }))).toEqual([
      "ran\nlog\n",
    ]);
  },
);

test("a background stream that a kill cut off resumes to its failure", async () => {
  const { start } = installation("--upstream-url", upstream.url);
  const first = await start();
  upstream.script({ text: "half an ans", hang: true });
  const seen = [];
  for await (const event of eventsOf(
    await first.send("POST", "/responses", { model: "m", input: "go", background: true, stream: true }),
  )) {
    if (seen.push(event) && event.delta) break;
  }
  await first.stop("SIGKILL");

  const rest = await (await start()).send(
    "GET",
    `/responses/${seen[0].response.id}?stream=true&starting_after=${seen.length - 1}`,
  );
  expect((await collect(eventsOf(rest))).map(({ type }) => type)).toEqual(["error", "response.failed"]);
});

test("an exec with an Idempotency-Key, sent again after a kill, gets the true results of one run", async () => {
  const { start } = installation();
  const first = await start();
  const id = await first.create();
  const body = { commands: ["echo before >> log; echo a", ONCE, "cat log"] };
  first.exec(id, body, keyed).catch(() => {});
  await hasStarted(first, id);
  await first.stop("SIGKILL");

  const second = await start();
  const again = second.exec(id, body, keyed);
  await second.run(id, "touch go");
  expect(await again).toMatchObject([
    { stdout: "a\n" },
    { stdout: "finished\n", outcome: exited(0) },
    { stdout: "before\nran\n" },
  ]);
});

test("a container does not expire under a command that the dead server started", async () => {
  const { start, dataDir } = installation("--sweep-interval-ms", "100");
  const first = await start();
  const id = await first.create({ expires_after: { minutes: 0.03 } });
  const body = { commands: ["echo ran >> log; sleep 9; echo finished"] };
  first.exec(id, body, keyed).catch(() => {});
  await hasStarted(first, id);
  await first.stop("SIGKILL");
  await new Promise((resolve) => setTimeout(resolve, 2000));

  expect(await (await start()).exec(id, body, keyed)).toMatchObject([{ stdout: "finished\n" }]);
  await expect.poll(() => sandboxesOf(dataDir)).toEqual([]);
});

test("a dead server's command does not hold a persistent shell for long", async () => {
  const { start } = installation();
  const first = await start();
  const id = await first.create({ shell_mode: "persistent" });
  await (
    await first
      .send("POST", `/containers/${id}/exec`, { commands: ["echo a; sleep 999"], timeout_ms: 1e6, stream: true })
      .then(eventsOf)
  ).next();
  await first.stop("SIGKILL");
  expect(await (await start()).run(id, "pgrep -cx sleep")).toMatchObject({
    stdout: "0\n",
    stderr: expect.stringContaining("previous shell ended"),
  });
});

test("the warm sandboxes of a killed server are removed by the next, and a clean stop leaves none", async () => {
  const { start, dataDir } = installation();
  const first = await start(["--pool-size", "2"]);
  await expect.poll(() => sandboxesOf(dataDir)).toHaveLength(2);
  const orphans = (await sandboxesOf(dataDir)).map(({ Id }) => Id);
  await first.stop("SIGKILL");

  const second = await start(["--pool-size", "1"]);
  await expect.poll(async () => (await sandboxesOf(dataDir)).map(({ Id }) => orphans.includes(Id))).toEqual([false]);
  await second.stop();
  expect(await sandboxesOf(dataDir)).toEqual([]);
});

test("a second server on the same data folder is refused, and the first is unharmed", async () => {
  const { start } = installation();
  const first = await start();
  const id = await first.create();
  await expect(start()).rejects.toThrow(/Another Shellyard server is using .*SHELLYARD_DATA_DIR/);
  expect((await first.run(id, "echo fine")).stdout).toBe("fine\n");
});

test("a background response gets the drain time, as a plain one does", async () => {
  const { start } = installation("--drain-ms", "60000");
  const first = await start();
  const { id } = await first.client.responses.create({
    model: "literal",
    input: "sleep 1; echo done",
    tools: [AUTO_SHELL],
    background: true,
  });
  await first.stop();
  expect(await (await start()).client.responses.retrieve(id)).toMatchObject({
    status: "completed",
    output_text: "done\n",
  });
});

test("a chat completion that passes through gets the drain time too", async () => {
  upstream.script({ text: "Late.", delayMs: 1000 });
  const server = await installation("--drain-ms", "60000", "--upstream-url", upstream.url).start();
  const answer = server.client.chat.completions
    .create({ model: "m", messages: [{ role: "user", content: "Hello?" }] })
    .then(({ choices }) => choices[0].message.content);
  await expect.poll(() => upstream.requests).toHaveLength(1);
  expect(await Promise.all([answer, server.stop()])).toEqual(["Late.", 0]);
});

test("each finished command of a long call is visible while the call runs, and survives the server", async () => {
  const { start } = installation();
  const first = await start();
  const input = ["echo a", "echo b", "echo c", "sleep 600"].map((command) => `\`\`\`\n${command}\n\`\`\``).join("\n");
  const { id } = await first.client.responses.create({
    model: "literal",
    input,
    tools: [AUTO_SHELL],
    background: true,
  });
  await expect.poll(async () => stdoutOf(await first.client.responses.retrieve(id))).toEqual(["a\n", "b\n", "c\n"]);
  await first.stop("SIGKILL");
  expect(stdoutOf(await (await start()).client.responses.retrieve(id))).toEqual(["a\n", "b\n", "c\n", ""]);
});

test("a sandbox that an operator has paused stays paused, and is kept past its idle time", async () => {
  const { start, dataDir } = installation("--sweep-interval-ms", "100");
  const first = await start();
  const id = await first.create({ expires_after: { anchor: "last_active_at", minutes: 0.05 } });
  const sandbox = sandboxOf(dataDir, id);
  await sandbox.pause();
  await first.stop();

  const { run } = await start();
  await expect(run(id, "true")).rejects.toMatchObject({
    status: 409,
    message: expect.stringContaining("docker unpause"),
  });
  await sleep(4000);
  await sandbox.unpause();
  expect((await run(id, "echo awake")).stdout).toBe("awake\n");
});
