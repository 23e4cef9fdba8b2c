import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { openSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { API_KEY, AUTO_SHELL, apiAt } from "../support/api.js";
import { query, removeSandboxes } from "../support/engine.js";
import { upload } from "../support/files.js";
import { folderWith } from "../support/folder.js";
import { freePort } from "../support/free-port.js";
import { installation } from "../support/installation.js";
import { CLI, quickEnv, spawnServer } from "../support/server-process.js";
import { turnLogOf } from "../support/turn-log.js";

function smallDisk() {
  const dir = folderWith();
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=24m", "tmpfs", dir]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", dir]));
  return dir;
}

async function serverOn(dataDir) {
  const server = await spawnServer(dataDir, ["--sweep-interval-ms", "200"]);
  onTestFinished(() => server.stop().then(() => removeSandboxes(dataDir)));
  return { ...server, readiness: async () => (await server.send("GET", "/../readyz")).status };
}

/** Takes all the free space, as another program would. */
const fill = (dir) =>
  expect(() => writeFileSync(join(dir, "filler"), Buffer.alloc(25 << 20), { flag: "a" })).toThrow("ENOSPC");
const FULL = { status: 507, message: expect.stringContaining("disk is full") };

describe.runIf(process.platform === "linux" && process.getuid() === 0)("on a full disk", () => {
  test("writes are refused, nothing is lost, and all goes on when there is room again", async () => {
    const dataDir = smallDisk();
    const { client, create, run, readiness } = await serverOn(dataDir);
    const ask = (input) => client.responses.create({ model: "literal", input, tools: [AUTO_SHELL] });
    const [before, id] = [await ask("echo before"), await create()];

    fill(dataDir);
    await expect(ask("echo during")).rejects.toMatchObject(FULL);
    await expect(client.conversations.create({})).rejects.toMatchObject(FULL);
    for (let count = 0; count < 10; count++) await expect(run(id, `: ${"a".repeat(9000)}`)).rejects.toMatchObject(FULL);
    expect(await client.responses.retrieve(before.id)).toEqual(before);
    expect([await readiness(), readdirSync(join(dataDir, "turns")).length]).toEqual([503, 1]);

    rmSync(join(dataDir, "filler"));
    expect([(await run(id, "echo kept")).stdout, await readiness()]).toEqual(["kept\n", 200]);
    expect((await ask("echo after")).output_text).toContain("after");
    expect(query(dataDir, "pragma integrity_check")).toEqual([{ integrity_check: "ok" }]);
  });

  test("the server starts again, and deleting through the API brings it back", async () => {
    const dataDir = smallDisk();
    const first = await serverOn(dataDir);
    const [file, id] = [await upload(first.client, "big", Buffer.alloc(8 << 20)), await first.create()];
    await first.stop();
    fill(dataDir);

    const { client, create, readiness } = await serverOn(dataDir);
    fill(dataDir);
    await client.containers.delete(id);
    await expect(client.containers.retrieve(id)).rejects.toMatchObject({ status: 404 });
    await expect(create()).rejects.toMatchObject(FULL);
    expect(await readiness()).toBe(503);

    fill(dataDir);
    await client.files.delete(file.id);
    expect(await readiness()).toBe(200);
    await create();
  });

  test("deleting what filled the database gives the space back", async () => {
    const dataDir = smallDisk();
    const { client, readiness } = await serverOn(dataDir);
    const add = () => client.conversations.create({ items: [{ role: "user", content: "a".repeat(200_000) }] });
    await expect(async () => {
      for (;;) await add();
    }).rejects.toMatchObject(FULL);

    for await (const { id } of (await client.get("/conversations?limit=100")).data)
      await client.conversations.delete(id);
    await expect.poll(() => statSync(join(dataDir, "shellyard.db")).size).toBeLessThan(2e6);
    expect(await readiness()).toBe(200);
    await add();
  });

  test("a first start names the folder", async () => {
    const dataDir = smallDisk();
    fill(dataDir);
    await expect(spawnServer(dataDir)).rejects.toThrow(`The disk that holds ${dataDir} is full`);
  });

  test.for(["a file on it", "a pipe that nobody reads"])(
    "a server whose log is %s answers, and stops when told to",
    async (log) => {
      const [logDir, port] = [smallDisk(), await freePort()];
      const stderr = log === "a file on it" ? openSync(join(logDir, "log"), "a") : "pipe";
      fill(logDir);
      const args = [CLI, "serve", "--port", port, "--pool-size", "0", "--api-key", API_KEY, "--data-dir", folderWith()];
      const child = spawn(process.execPath, args, { env: quickEnv, stdio: ["ignore", "pipe", stderr] });
      onTestFinished(() => void child.kill("SIGKILL"));
      await once(child.stdout, "data");

      const { send } = apiAt(`http://127.0.0.1:${port}/v1`);
      for (let count = 0; count < 100; count++) expect((await send("GET", `/${"a".repeat(9000)}`)).status).toBe(404);
      child.kill("SIGTERM");
      expect(await once(child, "exit")).toEqual([0, null]);
    },
  );
});

test("folders that an operator clears by hand come back", async () => {
  const { start, dataDir } = installation();
  const { client, create, run } = await start();
  const id = await create();
  await run(id, "echo before");
  for (const name of ["turns", "blobs", "open-calls"]) rmSync(join(dataDir, name), { recursive: true });
  await run(id, "echo after");
  await upload(client, "a");
  expect(await turnLogOf(dataDir)).toMatchObject([{ commands: ["echo after"] }, { stdout: "after\n" }]);
});
