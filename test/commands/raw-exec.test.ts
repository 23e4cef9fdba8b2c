import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { encodeFrame, FRAMES_TYPE } from "../../src/channel/frames.js";
import { exited } from "../support/api.js";
import { sandboxOf } from "../support/engine.js";
import { readFrames, runRaw, startRaw } from "../support/raw-api.js";
import { serverForFile, serverForTest } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const server = await serverForFile();
const id = await server.create({ memory_limit: "128m", env: { KEPT: "container" } });
const count = async (pattern) => (await server.run(id, `pgrep -cfx '${pattern}'`)).stdout;

test("bytes pass both ways unchanged", async () => {
  const bytes = randomBytes(20 << 20);
  const result = await runRaw(server, id, { command: "cat; printf '\\377' >&2; exit 3" }, bytes);
  expect(result.stdout.equals(bytes)).toBe(true);
  expect(result).toMatchObject({ stderr: Buffer.of(255), outcome: exited(3), notes: [] });
});

test("stdin ends, also for a program that opens it late", async () => {
  for (const stdin of ["", "text"]) {
    const { stdout } = await runRaw(server, id, { command: "sleep 0.05; cat /dev/stdin; cat" }, stdin);
    expect(String(stdout)).toBe(stdin);
  }
});

test("unread stdin does not reach the next command", async () => {
  expect((await runRaw(server, id, { command: "true" }, Buffer.alloc(10 << 20))).outcome).toEqual(exited(0));
  expect(String((await runRaw(server, id, { command: "wc -c" })).stdout)).toBe("0\n");
});

test("output comes while stdin is open, and the command need not wait for its end", async () => {
  const { call, answer } = startRaw(server, id, { command: "echo ready; read -r line; echo got $line" });
  const result = await readFrames(await answer, async () => call.write(encodeFrame(0, "it\n")));
  expect(String(result.stdout)).toBe("ready\ngot it\n");
  call.destroy();
});

test("cwd, env, the timeout and the persistent shell apply", async () => {
  const result = await runRaw(server, id, {
    command: "echo $PWD $KEPT $A; sleep 60",
    cwd: "/tmp",
    env: { A: "a" },
    timeout_ms: 1000,
  });
  expect([String(result.stdout), result.outcome]).toEqual(["/tmp container a\n", { type: "timeout" }]);
  const persistent = await server.create({ shell_mode: "persistent" });
  await runRaw(server, persistent, { command: "read -r word" }, "kept\n");
  expect((await server.run(persistent, "echo $word")).stdout).toBe("kept\n");
});

test("a reader that waits holds the command back, and then gets more than the container's memory", async () => {
  const { call, answer } = startRaw(server, id, { command: "head -c 200000000 /dev/zero; touch finished" });
  call.end();
  const response = await answer;
  await sleep(1000);
  expect((await server.run(id, "ls finished")).outcome).toEqual(exited(2));
  const { stdout, outcome, notes } = await readFrames(response);
  expect([stdout.length, outcome, notes]).toEqual([200_000_000, exited(0), []]);
});

test("a slow reader loses nothing when the command exits", async () => {
  const { call, answer } = startRaw(server, id, { command: "head -c 20000000 /dev/zero; echo end" });
  call.end();
  const { stdout } = await readFrames(await answer, () => sleep(3));
  expect([stdout.length, String(stdout.subarray(-4))]).toEqual([20_000_004, "end\n"]);
});

test.each([0, 30 << 20])("a dropped request ends the command, with %i bytes of stdin unread", async (bytes) => {
  const { call, answer } = startRaw(server, id, { command: "sleep 1234" });
  call.write(encodeFrame(0, Buffer.alloc(bytes)));
  await answer;
  await expect.poll(() => count("sleep 1234"), { timeout: 20_000 }).toBe("1\n");
  call.destroy();
  await expect.poll(() => count("sleep 1234"), { timeout: 20_000 }).toBe("0\n");
});

test("a lost sandbox is an error in the last frame", async () => {
  const doomed = await server.create();
  const { call, answer } = startRaw(server, doomed, { command: "echo started; sleep 60" });
  call.end();
  const response = await answer;
  await once(response, "readable");
  await sandboxOf(server.dataDir, doomed).kill();
  expect((await readFrames(response)).error.code).toBe("sandbox_failed");
});

test("a bad request is refused with its cause", async () => {
  const post = async (body) =>
    (
      await (
        await server.send("POST", `/containers/${id}/exec`, undefined, {
          body,
          headers: { "content-type": FRAMES_TYPE },
        })
      ).json()
    ).error.message;
  expect(await post(encodeFrame(0, "x"))).toContain("kind 0 is out of place");
  expect(await post(encodeFrame(3, "{}").subarray(0, 9))).toContain("cut off");
  expect(await post(encodeFrame(3, "{}"))).toContain("'command'");
  expect((await runRaw(server, "cntr_none", { command: "true" })).status).toBe(404);
});

test("the policy applies, and the turn log has the command without its output", async () => {
  const strict = await serverForTest({ policy: { deny: ["forbidden"] } });
  const box = await strict.create();
  expect(await runRaw(strict, box, { command: "forbidden" })).toMatchObject({
    status: 403,
    error: { code: "command_denied" },
  });
  await runRaw(strict, box, { command: "tr a-z A-Z" }, "output");
  const log = await turnLogOf(strict.dataDir, box);
  expect(log).toMatchObject([
    { type: "denial" },
    { commands: ["tr a-z A-Z"] },
    { stdin: "output", outcome: exited(0) },
  ]);
  expect(JSON.stringify(log)).not.toContain("OUTPUT");
});
