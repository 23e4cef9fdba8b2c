import { openSync, readSync } from "node:fs";
import type { SupervisorStatus } from "../../channel/messages.js";
import { attempt } from "../errors.js";

const scratch = Buffer.allocUnsafe(4096);

/** Reads the sandbox's own cgroup. Version 2 has one folder; version 1 has one for each controller. */
export class Cgroup {
  /** A pod's limit is on a cgroup above the container's, out of its sight. */
  assumedProcessLimit: number | null = null;
  /** The cgroup's files are read for every command, so they stay open. */
  private readonly descriptors = new Map<string, number | undefined>();

  constructor(private readonly root: string) {}

  get outOfMemoryKills(): number {
    return this.number(/^oom_kill (\d+)/m, "memory.events", "memory/memory.oom_control") ?? 0;
  }

  get refusedForks(): number {
    return this.number(/^max (\d+)/m, "pids.events", "pids/pids.events") ?? 0;
  }

  get processes(): number {
    return this.number(/^(\d+)/, "pids.current", "pids/pids.current") ?? 0;
  }

  /** Memory is counted as `docker stats` counts it. */
  get usage(): SupervisorStatus["usage"] {
    const memory = this.number(/^(\d+)/, "memory.current", "memory/memory.usage_in_bytes");
    const idleCache = this.number(/^inactive_file (\d+)/m, "memory.stat", "memory/memory.stat") ?? 0;
    const microseconds = this.number(/^usage_usec (\d+)/m, "cpu.stat");
    const nanoseconds = microseconds ? microseconds * 1000 : this.number(/^(\d+)/, "cpuacct/cpuacct.usage");
    return {
      memoryBytes: memory && Math.max(0, memory - idleCache),
      cpuSeconds: nanoseconds && nanoseconds / 1e9,
      processes: this.processes || null,
    };
  }

  get limits(): SupervisorStatus["limits"] {
    // Version 1 spells "no limit" as a number of 19 digits.
    const memoryBytes = this.number(/^(\d{1,18})$/m, "memory.max", "memory/memory.limit_in_bytes");
    const quota = this.number(/^(\d+)/, "cpu.max", "cpu/cpu.cfs_quota_us");
    const period = this.number(/(\d+)$/m, "cpu.max", "cpu/cpu.cfs_period_us");
    // Under systemd, a container with no limit of its own shows a large default.
    const known = [this.number(/^(\d+)/, "pids.max", "pids/pids.max"), this.assumedProcessLimit].filter(
      (limit) => limit !== null,
    );
    const processes = known.length > 0 ? Math.min(...known) : null;
    return { memoryBytes, cpus: quota && period ? quota / period : null, processes };
  }

  private number(pattern: RegExp, ...files: string[]): number | null {
    for (const file of files) {
      if (!this.descriptors.has(file))
        this.descriptors.set(
          file,
          attempt(() => openSync(`${this.root}/${file}`, "r")),
        );
      const fd = this.descriptors.get(file);
      const length = fd === undefined ? undefined : attempt(() => readSync(fd, scratch, 0, scratch.length, 0));
      if (length !== undefined) return Number(pattern.exec(scratch.toString("latin1", 0, length))?.[1]) || null;
    }
    return null;
  }
}

export const cgroup = new Cgroup("/sys/fs/cgroup");

let limits: SupervisorStatus["limits"] | undefined;

/** Limits change only when a sandbox is claimed from the pool, and its server then asks for its status. */
export function effectiveLimits({ readAgain = false } = {}): SupervisorStatus["limits"] {
  if (!limits || readAgain) limits = cgroup.limits;
  return limits;
}
