import { expect, test } from "vitest";
import { AUTO_SHELL, containerOf, eventsOf, exited, stdoutOf } from "../support/api.js";
import { installation } from "../support/installation.js";
import { runRaw } from "../support/raw-api.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const UPSTREAM_KEY = "upstream-secret";
const { baseUrl, client, create, run, upstream, dataDir } = await serverForFile({
  upstream_key: UPSTREAM_KEY,
  redact_output: true,
});
const ask = (extra = {}) =>
  client.responses.create({ model: "m", input: "the question", tools: [AUTO_SHELL], ...extra });

test("every input, step, command and result is written before the loop advances, exec's too", async () => {
  let beforeSecondStep;
  upstream.respondWith(async () => {
    if (upstream.requests.length === 1) return shellStep("echo a");
    beforeSecondStep = (await turnLogOf(dataDir)).map(({ type }) => type);
    return { text: "the answer" };
  });
  const response = await ask();
  await run(containerOf(response), "exit 3");

  expect(beforeSecondStep).toEqual(["input", "model_step", "command", "result"]);
  expect(await turnLogOf(dataDir, containerOf(response))).toMatchObject([
    { v: 1, tenant: "default", key: "owner", response: response.id, items: [{ kind: "user", text: "the question" }] },
    { calls: [{ name: "shell" }] },
    { commands: ["echo a"] },
    { stdout: "a\n", outcome: exited(0) },
    { text: "the answer" },
    { type: "ending", status: "completed" },
    { tool: "exec", commands: ["exit 3"] },
    { outcome: exited(3) },
  ]);
});

test("store: false keeps commands and outcomes, and no conversation text", async () => {
  upstream.script(
    { text: "the plan", reasoning: "the thought", ...shellStep("echo $((6*7))x") },
    { text: "the answer" },
  );
  const records = await turnLogOf(dataDir, containerOf(await ask({ store: false, instructions: "the rules" })));
  expect(records).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ commands: ["echo $((6*7))x"] }),
      expect.objectContaining({ outcome: exited(0) }),
    ]),
  );
  expect(JSON.stringify(records)).not.toMatch(/the \w+|42x/);
});

test("secrets are masked in the log and for the model, and the caller gets the true output", async () => {
  const secrets = `${UPSTREAM_KEY} ghp_${"a".repeat(36)}`;
  upstream.script(shellStep(`echo ${secrets}`), { text: "ok" });
  const response = await ask();
  expect(stdoutOf(response)).toEqual([`${secrets}\n`]);
  expect(upstream.requests[1].body.messages.at(-1).content).toContain("[redacted] [redacted]");
  expect(JSON.stringify(await turnLogOf(dataDir))).not.toMatch(/upstream-secret|ghp_/);
});

test("a key cannot hide a command by calling it a secret, or by sending it on stdin", async () => {
  const domain_secrets = [{ domain: "a.test", name: "A", value: "echo hidden" }];
  const { id } = await client.containers.create({
    name: "x",
    network_policy: { type: "allowlist", allowed_domains: ["a.test"], domain_secrets },
  });
  await run(id, "echo hidden; bash", { stdin: "echo piped", env: { B: "value" } });
  expect((await turnLogOf(dataDir, id))[0]).toMatchObject({
    commands: ["echo hidden; bash"],
    stdin: "echo piped",
    env_names: ["B"],
  });

  await runRaw({ baseUrl }, id, { command: "bash" }, "echo hidden");
  expect((await turnLogOf(dataDir, id)).at(-1)).toMatchObject({ type: "result", stdin: "echo hidden" });
});

test("a command that follows a private key's header is logged whole", async () => {
  const id = await create();
  const command = "# -----BEGIN PRIVATE KEY-----\ntouch x";
  await run(id, command);
  expect((await turnLogOf(dataDir, id))[0].commands).toEqual([command]);
});

test("a command that was running when its server was killed gets a result from the next server", async () => {
  const { start, dataDir } = installation();
  const server = await start();
  const id = await server.create();
  const events = eventsOf(
    await server.send("POST", `/containers/${id}/exec`, { commands: ["echo a; sleep 60", "true"], stream: true }),
  );
  await events.next();
  await server.stop("SIGKILL");

  await start();
  expect(await turnLogOf(dataDir, id)).toMatchObject([
    { type: "command" },
    { type: "result", index: 0, status: "interrupted" },
    { type: "result", index: 1, status: "not_run" },
  ]);
});

test("redact_output also holds for a compaction that the client asks for", async () => {
  upstream.script(shellStep("printf upstream-; echo secret"), { text: "Seen." }, { text: "A summary." });
  await client.responses.compact({ model: "m", previous_response_id: (await ask()).id });
  const prompt = JSON.stringify(upstream.requests[2].body);
  expect([prompt.includes("[redacted]"), prompt.includes(UPSTREAM_KEY)]).toEqual([true, false]);
});
