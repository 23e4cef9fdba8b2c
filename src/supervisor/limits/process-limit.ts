import type { SupervisorConfig } from "../../channel/messages.js";
import { killProcesses, listProcesses } from "../process-tree.js";
import { cgroup, effectiveLimits } from "./cgroup.js";

/** Room for a shell and a short pipeline. */
const HEADROOM = 8;

/**
 * Jobs left by an earlier command can use up the process limit, and then no command could even kill them.
 * Kills those of the worst command, unless it is still running, and says so.
 */
export async function makeRoom(config: SupervisorConfig, runningTags: ReadonlySet<number>): Promise<string[]> {
  // On a host, a tagged process may be another supervisor's.
  if (!config.toolsDir) return [];
  const limit = effectiveLimits().processes;
  if (limit === null || cgroup.processes < limit - HEADROOM) return [];

  const threadsByTag = new Map<number, number>();
  for (const { tag, threads } of listProcesses(config)) {
    if (tag !== undefined) threadsByTag.set(tag, (threadsByTag.get(tag) ?? 0) + threads);
  }
  const [worst] = [...threadsByTag].sort(([, a], [, b]) => b - a)[0] ?? [];
  if (worst === undefined || runningTags.has(worst)) return [];

  await killProcesses(() =>
    listProcesses(config)
      .filter(({ tag, parent }) => tag === worst && parent !== process.pid)
      .map(({ pid }) => pid),
  );
  return [`Background jobs had used up the limit of ${limit} processes, so those of one earlier command were killed.`];
}
