import { appendFileSync } from "node:fs";
import { expect, test } from "vitest";
import { turnLogFiles } from "../../src/turn-log/files.js";
import { API_KEY, AUTO_SHELL, apiAt, containerOf } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { park } from "../support/parking.js";
import { shellyard } from "../support/run-program.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForTest } from "../support/server.js";
import { watchShellyard } from "./support.js";

async function setUp(settings = {}) {
  const server = await serverForTest(settings);
  const env = {
    SHELLYARD_DATA_DIR: server.dataDir,
    SHELLYARD_PORT: new URL(server.baseUrl).port,
    SHELLYARD_API_KEY: API_KEY,
  };
  const cli = (...args) => shellyard(args, { env, cwd: server.dataDir });
  return { server, env, cli, json: async (...args) => JSON.parse((await cli(...args, "--json")).stdout) };
}

test("a key works at once beside a running server, with its own settings, until it is revoked", async () => {
  const { server, cli, json } = await setUp();
  const key = (
    await cli("keys", "create", "ci", "--tenant", "team", "--set", "quota-containers=0", "cpus=0.5")
  ).stdout.trim();
  const { send } = apiAt(server.baseUrl, key);
  expect((await send("POST", "/containers", { name: "x" })).status).toBe(429);
  expect(await json("keys", "list")).toMatchObject([{ name: "ci", tenant: "team", role: "user", revoked: null }]);
  const { stdout } = await cli("keys", "list");
  expect(stdout).toMatch(/ci +team +user .* live +quota_containers=0 cpus=0.5/);
  expect(stdout).not.toContain(key);
  await cli("keys", "revoke", "ci");
  expect((await send("GET", "/containers")).status).toBe(401);
});

test.for([
  [["keys", "create", "a b"], "letters, digits"],
  [["keys", "create", "a", "--role", "root"], "user, approver"],
  [["keys", "create", "a", "--set", "cpus"], "name=value"],
  [["keys", "create", "a", "--set", "port=1"], "cannot be set for a key"],
  [["keys", "revoke", "a"], "No live key"],
  [["approvals"], "There is no key in"],
  [["approvals", "--url", "somewhere"], "expected a URL"],
  [["log", "abc"], "No session has an id"],
])("%j is refused with the fix", async ([args, fix]) => {
  const cwd = folderWith();
  expect(await shellyard([...args, "--data-dir", cwd], { cwd })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(fix),
  });
});

test("an operator sees all of a waiting command, and approves or rejects it", async () => {
  const { server, cli, json } = await setUp({ approval: "operator" });
  const container = await server.create();
  const waiting = async () => {
    await expect.poll(async () => (await server.client.get("/approvals?status=pending")).data).toHaveLength(1);
    return (await json("approvals"))[0].id;
  };

  const approved = server.run(container, "echo $WORD #\r\x1b[2K\u009b", { env: { WORD: "ran" } });
  const first = await waiting();
  expect((await cli("approvals")).stdout).toContain('  $ echo $WORD #^M^[[2K<U+009B>\n  with env: {"WORD":"ran"}');
  expect((await cli("approvals", "--json")).stdout).not.toContain("\u009b");
  expect((await cli("approvals", "approve", first.slice(-8))).stdout).toContain("approved by owner");
  expect((await approved).stdout).toBe("ran\n");

  const rejected = server.run(container, "true").catch((error) => error.message);
  const second = await waiting();
  const remote = (key) =>
    shellyard(["approvals", "reject", second, "--reason", "not now", "--url", server.baseUrl, "--api-key", key]);
  expect((await remote("wrong")).stderr).toContain("refuses the key");
  expect((await remote((await json("keys", "create", "plain")).key)).stderr).toContain("may not approve");
  await remote((await json("keys", "create", "ada", "--role", "approver")).key);
  expect(await rejected).toContain("not now");

  expect((await cli("approvals")).stdout).toBe("Nothing is waiting.\n");
  expect((await cli("approvals", "--all")).stdout).toMatch(/approved by owner.*rejected by ada: not now/s);
  expect((await cli("approvals", "approve", second)).stderr).toContain("already rejected");
});

test("log shows a session as a transcript, and flags what is torn or strange without stopping", async () => {
  const { server, cli, json } = await setUp();
  server.upstream.script(shellStep("printf 'out\\033[31m\\n'; echo err >&2; exit 2"), { text: "It failed." });
  const id = containerOf(
    await server.client.responses.create({ model: "scripted", input: "Try it.", tools: [AUTO_SHELL] }),
  );
  const record = (fields) => JSON.stringify({ v: 1, time: new Date().toISOString(), session: id, ...fields });
  const strange = [
    record({ type: "result" }).slice(0, -5),
    "\x1b[2Jnoise",
    record({ type: "novel" }),
    record({ type: "command" }),
  ];
  appendFileSync(turnLogFiles(server.dataDir)[0], `${strange.join("\n")}\n`);
  await server.run(await server.create(), "echo other");

  expect(await json("log")).toMatchObject([
    { session: id, model: "scripted", commands: 1 },
    { opening: "$ echo other" },
  ]);
  expect(await cli("log")).toMatchObject({
    stdout: expect.stringContaining(id.slice(-8)),
    stderr: expect.stringContaining("2 flawed lines"),
  });
  const { stdout } = await cli("log", id.slice(-8));
  expect(stdout).toMatch(
    /user: Try it.\n\$ printf.*\n {2}\| out\^\[\[31m\n {2}! err\n {2}\[exit code 2\]\nmodel: It failed./,
  );
  expect(stdout).toMatch(/\[torn line at .*\n\[noise at .*\^\[\[2Jnoise\n\[novel\] .*\n\[command\] /);
  expect(stdout).not.toContain("echo other");
  expect((await cli("log", "cntr_")).stderr).toContain("fits 2 sessions");

  const lines = (await cli("log", id, "--json")).stdout.trim().split("\n");
  expect(lines.map((line) => JSON.parse(line).session)).toEqual(lines.map(() => id));
  expect(lines).toContain(strange[2]);
});

test("log finds a session by a response's id, and by its key all containers that the key has had", async () => {
  const { server, cli } = await setUp();
  const ask = (input, key) =>
    server.client.responses.create(
      { model: "literal", input, tools: [AUTO_SHELL] },
      { headers: { "x-shellyard-session": key } },
    );
  const printed = async (given) => (await cli("log", given)).stdout.match(/(?<=^ {2}\| )\w+/gm);
  const first = await ask("echo first", "chat 42");
  await server.client.containers.delete(containerOf(first));
  await ask("echo second", "chat 42");
  await ask("echo other", "chat 43");

  expect(await printed("chat 42")).toEqual(["first", "second"]);
  expect(await printed(first.id)).toEqual(["first"]);
});

test("ps shows what is parked, and rm removes one user's containers", async () => {
  const { server, cli, json } = await setUp();
  const [running, parked, other] = await Promise.all(
    ["a=b&c", "a=b&c", "a"].map((user) => server.create({ metadata: { user } })),
  );
  await server.run(parked, "head -c 3M /dev/urandom > data");
  await park(server, parked);

  const { stdout } = await cli("ps", "--metadata", "user=a=b&c");
  expect(stdout).toMatch(new RegExp(`${parked.slice(-8)} .* parked .* 3(\\.\\d+)?m\n`));
  expect(stdout).toMatch(new RegExp(`${running.slice(-8)} .* running .* -\n`));
  expect(stdout).not.toContain(other.slice(-8));

  expect((await cli("rm", "--metadata", "user")).stderr).toContain("KEY=VALUE");
  await cli("rm", "--metadata", "user=a=b&c");
  expect(await json("ps")).toMatchObject([{ id: other }]);
});

test("log --follow shows a session's past and then what comes", async () => {
  const { server, env } = await setUp();
  const id = await server.create();
  await server.run(id, "echo before");
  const follower = watchShellyard(["log", id, "--follow"], { env });
  await follower.sees("| before");
  await server.run(id, "echo after");
  await follower.sees("| after");
  expect(follower.text().match(/\| before/g)).toHaveLength(1);
});
