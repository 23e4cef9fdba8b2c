import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { runningSandboxesOf, sandboxesOf } from "../support/engine.js";
import { isParked, park } from "../support/parking.js";
import { twoServers } from "./support.js";

const ask = ({ client }, input) =>
  client.responses.create(
    { model: "literal", input, tools: [AUTO_SHELL] },
    { headers: { "x-shellyard-session": "chat" } },
  );

test("a container that one server parked wakes on another, though the first is dead", async () => {
  const { a, b } = await twoServers();
  const id = await a.create();
  await a.run(id, "echo kept > a");
  await park(b, id);
  expect([await isParked(a, id), await isParked(b, id)]).toEqual([true, true]);
  await a.stop("SIGKILL");
  expect((await b.run(id, "cat a")).stdout).toBe("kept\n");
});

test("two servers that wake a container together run every command in one sandbox", async () => {
  const { a, b, dataDir } = await twoServers();
  const id = await a.create();
  await a.run(id, "touch log");
  for (let round = 0; round < 3; round++) {
    await park(a, id);
    await Promise.all([a, b, a, b].map((server) => server.run(id, "echo x >> log")));
  }
  expect((await b.run(id, "wc -l < log")).stdout).toBe("12\n");
  await expect.poll(() => runningSandboxesOf(dataDir)).toHaveLength(1);
});

test("the first turns of one key, sent to two servers together, get one container", async () => {
  const { a, b } = await twoServers();
  const responses = await Promise.all([ask(a, "touch a"), ask(b, "touch b")]);
  expect(new Set(responses.map(containerOf)).size).toBe(1);
  await park(a, containerOf(responses[0]));
  expect(stdoutOf(await ask(b, "ls"))).toEqual(["a\nb\n"]);
  expect(stdoutOf(await ask(a, "ls"))).toEqual(["a\nb\n"]);
});

test("a delete on one server that races with a wake on the other leaves nothing", async () => {
  const { a, b, dataDir } = await twoServers();
  for (const deleteAfterMs of [0, 10, 100]) {
    const id = await a.create();
    await a.run(id, "touch a");
    await park(a, id);
    const waking = a.run(id, "true").catch((error) => expect(error.status).toBe(404));
    await sleep(deleteAfterMs);
    await Promise.all([b.client.containers.delete(id), waking]);
    for (const server of [a, b]) await expect(server.run(id, "true")).rejects.toMatchObject({ status: 404 });
  }
  await expect.poll(() => sandboxesOf(dataDir)).toEqual([]);
});
