import { execFileSync } from "node:child_process";
import { renameSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { query, sandboxesOf } from "../support/engine.js";
import { installation } from "../support/installation.js";

const eager = () => installation("--sweep-interval-ms", "100");
const copy = (from, to) => execFileSync("cp", ["-a", `${from.dataDir}/.`, to.dataDir]);

async function withWork() {
  const original = eager();
  const server = await original.start();
  const id = await server.create();
  await server.run(id, "echo kept > f");
  return { original, server, id };
}

/** Goes through a container's whole life, so that the server has swept the engine. */
async function sweep(server, { dataDir }) {
  const id = await server.create({ expires_after: { anchor: "last_active_at", minutes: 0.02 } });
  await expect
    .poll(() => query(dataDir, "select status from containers where id = ?", id))
    .toEqual([{ status: "expired" }]);
}

test.for(["running", "stopped", "older"])(
  "a server on a copy leaves the containers of the %s original alone",
  async (kind) => {
    let { original, server, id } = await withWork();
    const staging = eager();
    if (kind === "stopped") await server.stop();
    copy(original, staging);
    if (kind === "older") query(staging.dataDir, "delete from meta where key = 'database_location' returning key");
    const newer = kind === "running" && (await server.create());

    const second = await staging.start();
    const own = await second.create();
    await sweep(second, staging);
    await expect(second.run(id, "rm f")).rejects.toMatchObject({ code: "container_expired" });
    expect(second.printed.stderr).toContain("data_dir_is_copy");

    if (kind === "stopped") server = await original.start();
    await sweep(server, original);
    expect((await server.run(id, "cat f")).stdout).toBe("kept\n");
    if (newer) await server.run(newer, "true");
    await second.run(own, "true");
  },
);

test.for(["on its disk, even after a crash", "to another disk"])(
  "a folder that is moved %s keeps its containers",
  async (how) => {
    const { original, server, id } = await withWork();
    const moved = eager();
    const [{ Id: sandbox }] = await sandboxesOf(original.dataDir);
    await server.stop(how === "to another disk" ? "SIGTERM" : "SIGKILL");
    if (how === "to another disk") {
      copy(original, moved);
      rmSync(original.dataDir, { recursive: true });
    } else renameSync(original.dataDir, moved.dataDir);

    const next = await moved.start();
    // The test's clean-up reads the first folder's database.
    copy(moved, original);
    await sweep(next, moved);
    expect((await next.run(id, "cat f")).stdout).toBe("kept\n");
    await next.client.containers.delete(id);
    await expect
      .poll(() => execFileSync("docker", ["ps", "-aq", "--filter", `id=${sandbox}`], { encoding: "utf8" }))
      .toBe("");
  },
);
