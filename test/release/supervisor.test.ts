import { cpSync, symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { sha256 } from "../../src/util/hash.js";
import { API_KEY } from "../support/api.js";
import { query } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { installation } from "../support/installation.js";
import { park } from "../support/parking.js";
import { runRaw } from "../support/raw-api.js";
import { spawnServer } from "../support/server-process.js";
import { releases } from "./fixtures.js";

/** Today's build with another supervisor. The sandboxes that it starts are like those that the release left running. */
function buildWith(supervisor) {
  const folder = folderWith();
  for (const name of ["dist", "sandbox-images", "package.json"]) cpSync(name, join(folder, name), { recursive: true });
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  writeFileSync(join(folder, "dist/supervisor.cjs"), supervisor);
  return join(folder, "dist/cli/main.js");
}

test.for(releases)(
  "a container with the supervisor and the stored config of $name goes on after an upgrade",
  async (release) => {
    const { start, dataDir } = installation();
    const supervisor = release.unzip("supervisor.cjs");
    const old = await spawnServer(dataDir, [], { SHELLYARD_API_KEY: API_KEY }, buildWith(supervisor));
    onTestFinished(() => old.stop());
    const id = await old.create({ shell_mode: "persistent" });
    await old.run(id, "cd /tmp; variable=kept; sleep 700 >/dev/null 2>&1 &");
    await old.stop();
    query(dataDir, "update containers set config = ?", release.json("recorded.json").container.config);

    const server = await start();
    const { client, run } = server;
    const digestIn = async (container) =>
      (await run(container, "sha256sum </.shellyard/tools/ready/supervisor.cjs")).stdout;
    expect(await digestIn(id)).toContain(sha256(supervisor));
    expect(await digestIn(await server.create())).not.toContain(sha256(supervisor));

    expect((await run(id, "echo $PWD $variable $WORD; pgrep -cf '^sleep 700'")).stdout).toBe("/tmp kept stored\n1\n");
    expect(await run(id, "sleep 9", { timeout_ms: 100 })).toMatchObject({ outcome: { type: "timeout" } });
    expect(String((await runRaw(server, id, { command: "tee /mnt/data/piped" }, "raw")).stdout)).toBe("raw");
    expect((await client.containers.files.list(id)).data).toMatchObject([{ path: "/mnt/data/piped", bytes: 3 }]);
    expect((await run(id, "curl -s http://other.test")).stdout).toContain("not in the allowed_domains");
    await expect
      .poll(() => client.get(`/containers/${id}/service`))
      .toMatchObject({ running: true, logs: "serving\n" });
    expect((await client.post(`/containers/${id}/snapshots`)).bytes).toBeGreaterThan(0);

    const tools = [{ type: "code_interpreter", container: id }];
    expect((await client.responses.create({ model: "literal", input: "6 * 7", tools })).output_text).toBe("42");

    await park(server, id);
    expect((await run(id, "cat /mnt/data/piped")).stdout).toBe("raw");
  },
);
