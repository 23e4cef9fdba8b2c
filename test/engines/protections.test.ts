import { expect, test } from "vitest";
import { sandboxesOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { claimWarm } from "../support/pool.js";
import { serverForTest } from "../support/server.js";
import { engineName, onPodman } from "./support.js";

const CPU_AND_MEMORY = `cd /sys/fs/cgroup
  cut -d ' ' -f 1 cpu.max memory.max 2>/dev/null || cat cpu/cpu.cfs_quota_us memory/memory.limit_in_bytes`;

test("with gvisor on, a sandbox runs under gVisor or not at all", async () => {
  const { create, run, dataDir } = await serverForTest({ gvisor: true });
  const outcome = await create()
    .then((id) => run(id, "dmesg"))
    .catch((error) => error);
  if (outcome.stdout !== undefined) return expect(outcome.stdout).toContain("gVisor");
  expect(outcome.message).toMatch(onPodman ? /gvisor is on.*Make runsc its default runtime/ : /runtime.*runsc/);
  await expect.poll(() => sandboxesOf(dataDir)).toEqual([]);
});

test("a container has the limits that it asked for, from the pool, after a change and after parking", async () => {
  const server = await serverForTest({ pool_size: 1 });
  const size = { cpus: 0.5, memory_limit: "768m" };
  const id = await (engineName === "podman-4" ? server.create(size) : claimWarm(server, size));
  const limits = async () => (await server.run(id, CPU_AND_MEMORY)).stdout;
  expect(await limits()).toBe(`50000\n${768 << 20}\n`);
  await server.send("POST", `/containers/${id}`, { cpus: 0.75, memory_limit: "640m" });
  expect(await limits()).toBe(`75000\n${640 << 20}\n`);
  await server.send("POST", `/containers/${id}/park`);
  expect(await limits()).toBe(`75000\n${640 << 20}\n`);
});

test("a sandbox whose jobs have used up its processes keeps its shell for the next server", async () => {
  const { start } = installation("--max-processes", "64");
  const first = await start();
  const id = await first.create({ shell_mode: "persistent" });
  const forkForever =
    "import os, time\nwhile True:\n  try: os.fork() or time.sleep(999)\n  except OSError: open('full', 'w')";
  await first.run(id, `A=kept; python3 -c "${forkForever}" & until [ -e full ]; do :; done`);
  await first.stop("SIGKILL");
  expect(await (await start()).run(id, "echo $A")).toMatchObject({
    stdout: "kept\n",
    stderr: expect.stringContaining("used up the limit of 64 processes"),
  });
});
