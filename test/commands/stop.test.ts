import { expect, test } from "vitest";
import { exited } from "../support/api.js";
import { readFrames, startRaw } from "../support/raw-api.js";
import { serverForFile } from "../support/server.js";
import { turnLogOf } from "../support/turn-log.js";

const server = await serverForFile();

/** Waits for the call with this text, and gives the function that stops it. */
async function findCall(id, text) {
  const find = async () => (await turnLogOf(server.dataDir, id)).find(({ commands }) => commands?.[0] === text)?.call;
  await expect.poll(find).toBeDefined();
  const call = await find();
  return () => server.client.post(`/containers/${id}/calls/${call}/stop`);
}

test("a call that waits for a persistent shell is stopped at once, and the one ahead of it goes on", async () => {
  const id = await server.create({ shell_mode: "persistent" });
  const ahead = server.run(id, "sleep 80");
  const stopAhead = await findCall(id, "sleep 80");
  const queued = server.exec(id, { commands: ["touch a", "touch b"] });
  const stopQueued = await findCall(id, "touch a");
  await stopQueued();
  const notRun = { outcome: exited(-1), stderr: expect.stringMatching(/before it started.*'owner' stopped/) };
  expect(await queued).toMatchObject([notRun, notRun]);
  await expect(stopQueued()).rejects.toMatchObject({ status: 409, code: "call_not_running" });

  await stopAhead();
  expect((await ahead).outcome).toEqual(exited(-1));
  expect((await server.run(id, "ls")).stdout).toBe("");
});

test("a raw exec is stopped although its reader has paused, and is told why", async () => {
  const id = await server.create({ shell_mode: "persistent" });
  const { call, answer } = startRaw(server, id, { command: "yes" });
  call.end();
  const response = await answer;
  await expect.poll(() => response.readableLength).toBeGreaterThan(0);
  await (await findCall(id, "yes"))();
  expect((await server.run(id, "echo free")).stdout).toBe("free\n");
  expect((await readFrames(response)).error.code).toBe("command_stopped");
});
