import { chmodSync, closeSync, lstatSync, openSync, readdirSync, type Stats, statSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { SupervisorConfig } from "../../channel/messages.js";
import { attempt } from "../errors.js";
import { listDescriptors, processIds } from "../process-tree.js";
import { asUser } from "../user.js";

const SLICE_MS = 20;
const SLASH = Buffer.from("/");
/** Past this length, a walk goes on from an open folder, as the kernel refuses a longer path. */
const LONG_PATH = 3000;
const MAX_DEPTH = 1000;
const OWNER_CAN_LIST = 0o500;
const ALL_CAN_LIST = 0o005;

/** The bytes on disk of all that has changed since `sinceMs`. A change time, unlike a modification time, cannot be set. */
export async function bytesWritten(config: SupervisorConfig, sinceMs: number): Promise<number> {
  const skipped = new Set(["/proc", "/sys", "/dev", config.toolsDir, config.runDir]);
  const linked = new Set<number>();
  let total = 0;
  // A folder that is closed to others, such as a service's data, is walked later, as its owner.
  const pending = [{ path: SLASH as Buffer, depth: 0, user: config }];

  const count = (stats: Stats): void => {
    if (stats.ctimeMs < sinceMs || linked.has(stats.ino)) return;
    if (stats.nlink !== 1 && stats.isFile()) linked.add(stats.ino);
    total += stats.blocks * 512;
  };

  function* walk(user: SupervisorConfig, path: Buffer, mayPause: boolean, depth: number): Generator<void> {
    const stats = attempt(() => lstatSync(path));
    if (!stats || skipped.has(path.toString())) return;
    if (stats.isDirectory() && stats.uid !== user.uid && (stats.mode & ALL_CAN_LIST) !== ALL_CAN_LIST) {
      pending.push({ path, depth, user: { ...config, uid: stats.uid, gid: stats.gid, groups: [] } });
      return;
    }
    count(stats);
    if (mayPause) yield;
    if (!stats.isDirectory()) return;
    if (depth > MAX_DEPTH) {
      // What cannot be measured counts as too much.
      total += config.diskLimitBytes;
      return;
    }
    // A folder that its owner has locked is opened for a moment, with no pause before it is locked again.
    const locked = stats.uid === user.uid && (stats.mode & OWNER_CAN_LIST) !== OWNER_CAN_LIST;
    if (locked) attempt(() => chmodSync(path, stats.mode | OWNER_CAN_LIST));
    const fd = path.length > LONG_PATH ? attempt(() => openSync(path, "r")) : undefined;
    const prefix =
      fd !== undefined ? Buffer.from(`/proc/self/fd/${fd}/`) : depth === 0 ? SLASH : Buffer.concat([path, SLASH]);
    for (const name of attempt(() => readdirSync(prefix, "buffer")) ?? []) {
      yield* walk(user, Buffer.concat([prefix, name]), mayPause && !locked, depth + 1);
    }
    if (fd !== undefined) closeSync(fd);
    if (locked) attempt(() => chmodSync(path, stats.mode));
  }

  for (const { user, path, depth } of pending) {
    const steps = walk(user, path, true, depth);
    const advance = (): boolean => {
      for (const end = Date.now() + SLICE_MS; Date.now() < end; ) if (steps.next().done) return false;
      return true;
    };
    while (asUser(user, advance)) await nextTurn();
  }

  const open = processIds().flatMap((pid) => {
    const { uid = config.uid, gid = config.gid } = attempt(() => statSync(`/proc/${pid}`)) ?? {};
    return asUser({ ...config, uid, gid }, () => listDescriptors(pid).map((fd) => attempt(() => statSync(fd))));
  });
  for (const stats of open) if (stats?.isFile() && stats.nlink === 0) count(stats);
  return total;
}
