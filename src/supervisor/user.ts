import { type ChildProcess, type SpawnOptions, spawn } from "node:child_process";
import { once } from "node:events";
import type { SupervisorConfig } from "../channel/messages.js";
import { attempt } from "./errors.js";

const isOtherUser = (config: SupervisorConfig): boolean => process.getuid?.() !== config.uid;

/** Acts with the rights of the commands' user. `action` must be synchronous: the whole process changes identity. */
export function asUser<T>(config: SupervisorConfig, action: () => T): T {
  if (!isOtherUser(config)) return action();
  const { uid, gid, groups = [] } = config;
  if (groups.length > 0) process.setgroups?.(groups);
  process.setegid?.(gid);
  process.seteuid?.(uid);
  try {
    return action();
  } finally {
    process.seteuid?.(0);
    process.setegid?.(0);
    if (groups.length > 0) process.setgroups?.([]);
  }
}

/** Changes a process that `spawnAsUser` has just started. Only its owner may, and for a moment that can still be root. */
export function asOwner(config: SupervisorConfig, action: () => void): void {
  if (config.groups?.length) attempt(action);
  attempt(() => asUser(config, action));
}

/** Starts a program as the commands' user. */
export function spawnAsUser(config: SupervisorConfig, [program, ...args]: Words, options: SpawnOptions): ChildProcess {
  const { uid, gid, groups = [], toolsDir } = config;
  const ids = isOtherUser(config) || (toolsDir && gid !== 0) ? { uid, gid } : {};
  if (groups.length === 0) return spawn(program, args, { ...options, ...ids });

  // Node drops supplementary groups, so `setpriv` changes the user. It runs as root, so the variables come after it.
  const [loader, ...setpriv] = toolCommand(config, "setpriv");
  const variables = Object.entries(options.env ?? {}).map(([name, value]) => `${name}=${value}`);
  const words = [`--reuid=${uid}`, `--regid=${gid}`, `--groups=${groups}`, ...toolCommand(config, "env"), "--"];
  return spawn(loader, [...setpriv, ...words, ...variables, program, ...args], { ...options, env: {} });
}

type Words = [program: string, ...args: string[]];

/** The command line for one of the programs that travel with the supervisor. */
export const toolCommand = ({ toolsDir }: SupervisorConfig, tool: string): Words =>
  toolsDir ? [`${toolsDir}/ld.so`, "--library-path", toolsDir, `${toolsDir}/${tool}`] : [tool];

/** Starts such a program, as the commands' user unless `as` says otherwise. Rejects if it cannot fork. */
export async function spawnTool(
  config: SupervisorConfig,
  [tool, ...args]: Words,
  stdio: SpawnOptions["stdio"],
  as: "user" | "supervisor" = "user",
): Promise<ChildProcess> {
  const [program, ...loaderArgs] = toolCommand(config, tool);
  const options = { stdio, ...(config.toolsDir && { env: {} }) };
  const words = [...loaderArgs, ...args];
  const child = as === "user" ? spawnAsUser(config, [program, ...words], options) : spawn(program, words, options);
  if (child.pid === undefined) await once(child, "spawn");
  return child;
}
