import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { SupervisorConfig } from "../channel/messages.js";
import { attempt } from "./errors.js";
import { TAG_VARIABLE } from "./shell/shell-script.js";
import { asUser } from "./user.js";

/**
 * Finds and kills a command's processes, without a fork. Sessions and parent links miss daemons, so each command
 * has a tag that its processes inherit as an unused resource limit. Where that cannot be read (gVisor) or was reset,
 * a process is known by its environment, by the command's pipes, or by its parent.
 */

export interface ProcessInfo {
  pid: number;
  parent: number;
  threads: number;
  tag: number | undefined;
}

export interface ProcessFilter {
  tag: number;
  shellPid: number;
  pipes: string[];
  /** From `existingProcesses`, before the command began. */
  spared: ReadonlySet<number>;
}

const GONE_WITHIN_MS = 2000;
const CHECK_EVERY_MS = 50;

const read = (pid: number, file: string): string => attempt(() => readFileSync(`/proc/${pid}/${file}`, "latin1")) ?? "";

/** Returns the fields of /proc/PID/stat from the state on. The name before them can contain any character. */
function statFields(pid: number): string[] {
  const stat = read(pid, "stat");
  return stat ? stat.slice(stat.lastIndexOf(")") + 2).split(" ") : [];
}

export const processIds = (): number[] =>
  (attempt(() => readdirSync("/proc")) ?? [])
    .map(Number)
    .filter((pid) => pid > 1 && pid !== process.pid && pid !== process.ppid);

/** The relay that carries the channel is the only process that has no parent inside the sandbox. */
export const isRelay = (config: SupervisorConfig, pid: number): boolean =>
  config.socket !== undefined && statFields(pid)[1] === "0";

export const listDescriptors = (pid: number): string[] =>
  (attempt(() => readdirSync(`/proc/${pid}/fd`)) ?? []).map((fd) => `/proc/${pid}/fd/${fd}`);

export function listProcesses(config: SupervisorConfig): ProcessInfo[] {
  const inEnvironment = new RegExp(`(?:^|\0)${TAG_VARIABLE}=(\\d+)`);
  return asUser(config, () =>
    processIds().map((pid) => {
      const fields = statFields(pid);
      const tag = /^Max file locks +(\d+)/m.exec(read(pid, "limits")) ?? inEnvironment.exec(read(pid, "environ"));
      return {
        pid,
        parent: Number(fields[1]),
        threads: Number(fields[17]) || 1,
        tag: tag ? Number(tag[1]) : undefined,
      };
    }),
  );
}

/** False under gVisor. */
const SHOWS_LIMITS = existsSync("/proc/self/limits");

/**
 * Lists the processes that exist before a command. Where tags cannot be read, earlier jobs would otherwise look like
 * its own.
 */
export const existingProcesses = (): ReadonlySet<number> => new Set(SHOWS_LIMITS ? [] : processIds());

export function findProcesses(config: SupervisorConfig, { tag, shellPid, pipes, spared }: ProcessFilter): number[] {
  const all = listProcesses(config);
  // On a host, the holder of a pipe may be the user's tmux or ssh, which a command had only handed it to.
  const holdsPipe = (pid: number): boolean =>
    config.toolsDir !== undefined &&
    asUser(config, () => listDescriptors(pid).some((fd) => pipes.includes(attempt(() => readlinkSync(fd)) ?? "")));
  const untagged = all.filter(({ tag, pid }) => tag === undefined && (pid === shellPid || !spared.has(pid)));
  const found = new Set([
    ...all.filter((info) => info.tag === tag).map(({ pid }) => pid),
    ...untagged.filter(({ pid }) => pid === shellPid || holdsPipe(pid)).map(({ pid }) => pid),
  ]);
  for (const parent of found) for (const info of untagged) if (info.parent === parent) found.add(info.pid);
  return [...found];
}

/** Sends SIGTERM, and waits until they and all that they start meanwhile have ended, or the time is up. */
export async function terminateProcesses(find: () => number[], graceMs: number): Promise<void> {
  const deadline = Date.now() + graceMs;
  const asked = find();
  for (const pid of asked) signal(pid, "SIGTERM");
  // Where a process is known only by its parent, it is lost to `find` once that has ended.
  const isAnyLeft = () => asked.some((pid) => statFields(pid).length > 0) || find().length > 0;
  while (isAnyLeft() && Date.now() < deadline) await sleep(CHECK_EVERY_MS);
}

/** Stops them all before it kills any, or a fork bomb would refill each place as it came free. */
export async function killProcesses(find: () => number[]): Promise<void> {
  const stopped = new Set<number>();
  for (let before = -1; before < stopped.size; ) {
    before = stopped.size;
    for (const pid of find()) {
      // gVisor hangs up on a whole process group, other jobs too, when one member dies while another is stopped.
      signal(pid, SHOWS_LIMITS ? "SIGSTOP" : "SIGKILL");
      stopped.add(pid);
    }
  }
  for (const pid of stopped) signal(pid, "SIGKILL");

  const deadline = Date.now() + GONE_WITHIN_MS;
  while ([...stopped].some((pid) => statFields(pid).length > 0) && Date.now() < deadline) await sleep(5);
}

export function signal(pid: number, name: NodeJS.Signals): void {
  attempt(() => process.kill(pid, name));
}
