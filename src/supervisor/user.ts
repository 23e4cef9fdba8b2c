import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import type { SupervisorConfig } from "../channel/messages.js";

const isOtherUser = (config: SupervisorConfig): boolean => process.getuid?.() !== config.uid;

/** Acts with the rights of the commands' user. `action` must be synchronous: the whole process changes identity. */
export function asUser<T>(config: SupervisorConfig, action: () => T): T {
  if (!isOtherUser(config)) return action();
  process.setegid?.(config.gid);
  process.seteuid?.(config.uid);
  try {
    return action();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(0);
  }
}

export const userIds = (config: SupervisorConfig): SpawnOptions =>
  isOtherUser(config) ? { uid: config.uid, gid: config.gid } : {};

/** Starts one of the programs that travel with the supervisor. Rejects if it cannot fork. */
export async function spawnTool(
  { toolsDir }: SupervisorConfig,
  [tool, ...args]: [string, ...string[]],
  options: SpawnOptions,
): Promise<ChildProcess> {
  const child = toolsDir
    ? spawn(`${toolsDir}/ld.so`, ["--library-path", toolsDir, `${toolsDir}/${tool}`, ...args], { ...options, env: {} })
    : spawn(tool, args, options);
  if (child.pid === undefined) await once(child, "spawn");
  return child;
}
