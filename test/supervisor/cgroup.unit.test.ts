import { expect, test } from "vitest";
import { Cgroup } from "../../src/supervisor/limits/cgroup.js";
import { folderWith } from "../support/folder.js";

test("version 2 files are read in the kernel's format", () => {
  const cgroup = new Cgroup(
    folderWith({
      "memory.max": "1073741824\n",
      "memory.events": "low 0\nhigh 0\nmax 41\noom 3\noom_kill 2\noom_group_kill 0\n",
      "cpu.max": "150000 100000\n",
      "pids.max": "512\n",
      "pids.current": "9\n",
      "pids.events": "max 7\n",
    }),
  );
  expect(cgroup.limits).toEqual({ memoryBytes: 1 << 30, cpus: 1.5, processes: 512 });
  expect([cgroup.outOfMemoryKills, cgroup.refusedForks, cgroup.processes]).toEqual([2, 7, 9]);
});

test.for([
  { "memory.max": "max\n", "cpu.max": "max 100000\n", "pids.max": "max\n" },
  {
    "memory/memory.limit_in_bytes": "9223372036854771712\n",
    "cpu/cpu.cfs_quota_us": "-1\n",
    "cpu/cpu.cfs_period_us": "100000\n",
  },
  {},
])("no limit reads as null: %j", (files) => {
  expect(new Cgroup(folderWith(files)).limits).toEqual({ memoryBytes: null, cpus: null, processes: null });
});

test.for([
  ["9457", 512],
  ["100", 100],
  ["max", 512],
])("in a pod whose own cgroup shows %s processes, the limit is %d", ([shown, limit]) => {
  const cgroup = Object.assign(new Cgroup(folderWith({ "pids.max": `${shown}\n` })), { assumedProcessLimit: 512 });
  expect(cgroup.limits.processes).toBe(limit);
});
