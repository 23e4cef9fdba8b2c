import { statfsSync } from "node:fs";
import type { SupervisorConfig } from "../../channel/messages.js";
import { attempt } from "../errors.js";
import { cgroup, effectiveLimits } from "./cgroup.js";
import type { DiskWatch } from "./disk-watch.js";

const MIB = 1 << 20;

/** Names the limits that a sandbox has met. A kill between two commands is told with the next one's result. */
export class LimitNotes {
  /** A pod's count of kills can outlive a restart, of which the first command is told anyway. */
  private reported = { kills: cgroup.outOfMemoryKills, breaches: 0 };

  constructor(
    private readonly config: SupervisorConfig,
    private readonly disk: DiskWatch,
  ) {}

  /**
   * Call it when a command starts. The function that it returns gives that command's notes. A process is told only of what
   * happened while it ran, and the next command is told of that again.
   */
  watch(isProcess = false): () => string[] {
    if (!this.config.toolsDir) return () => [];
    const { outOfMemoryKills: killsAtStart, refusedForks } = cgroup;
    const reported = isProcess ? { kills: killsAtStart, breaches: this.disk.breaches } : this.reported;
    return () => {
      const { memoryBytes, processes } = effectiveLimits();
      const [kills, breaches] = [cgroup.outOfMemoryKills, this.disk.breaches];
      if (!isProcess) this.reported = { kills, breaches };
      const notes: string[] = [];
      if (kills > reported.kills) {
        const event =
          kills > killsAtStart ? "A process was killed" : "A background process was killed before this command";
        notes.push(`${event}: the container ran out of memory (${inMib(memoryBytes ?? 0)}, set by memory_limit).`);
        if (sharedMemoryBytes() > (memoryBytes ?? Infinity) / 2)
          notes.push(
            "Files in /dev/shm hold most of it. Unless they are deleted, the sandbox may restart, which empties /dev/shm.",
          );
      }
      if (cgroup.refusedForks > refusedForks)
        notes.push(`A fork failed: the container reached its limit of ${processes} processes (max_processes).`);
      if (breaches > reported.breaches) {
        const limit = inMib(this.config.diskLimitBytes);
        notes.push(`All processes were killed: the disk limit of ${limit} (max_disk) is used up. Delete files.`);
      }
      return notes;
    };
  }
}

const inMib = (bytes: number): string => `${Math.round(bytes / MIB)} MiB`;

function sharedMemoryBytes(): number {
  const stats = attempt(() => statfsSync("/dev/shm"));
  return stats ? (stats.blocks - stats.bfree) * stats.bsize : 0;
}
