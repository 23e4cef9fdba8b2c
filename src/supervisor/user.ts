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

/** The command line for one of the programs that travel with the supervisor. */
export const toolCommand = ({ toolsDir }: SupervisorConfig, tool: string): [string, ...string[]] =>
  toolsDir ? [`${toolsDir}/ld.so`, "--library-path", toolsDir, `${toolsDir}/${tool}`] : [tool];

/** Starts such a program. Rejects if it cannot fork. */
export async function spawnTool(
  config: SupervisorConfig,
  [tool, ...args]: [string, ...string[]],
  options: SpawnOptions,
): Promise<ChildProcess> {
  const [program, ...loaderArgs] = toolCommand(config, tool);
  const child = spawn(program, [...loaderArgs, ...args], config.toolsDir ? { ...options, env: {} } : options);
  if (child.pid === undefined) await once(child, "spawn");
  return child;
}
