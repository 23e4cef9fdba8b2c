import { chmodSync, lstatSync, readdirSync, type Stats, statSync } from "node:fs";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { SupervisorConfig } from "../protocol/channel.js";
import { attempt } from "./errors.js";
import { descriptorsOf, processIds } from "./processes.js";
import { asUser } from "./user.js";

const SLICE_MS = 20;
const SLASH = Buffer.from("/");
const OWNER_CAN_LIST = 0o500;

/** The bytes on disk of all that has changed since `sinceMs`. A change time, unlike a modification time, cannot be set. */
export async function bytesWritten(config: SupervisorConfig, sinceMs: number): Promise<number> {
  const skipped = new Set(["/proc", "/sys", "/dev", config.toolsDir, config.runDir]);
  const linked = new Set<number>();
  let total = 0;

  const count = (stats: Stats): void => {
    if (stats.ctimeMs < sinceMs || linked.has(stats.ino)) return;
    if (stats.nlink !== 1 && stats.isFile()) linked.add(stats.ino);
    total += stats.blocks * 512;
  };

  function* walk(path: Buffer, mayPause: boolean): Generator<void> {
    const stats = attempt(() => lstatSync(path));
    if (!stats || skipped.has(path.toString())) return;
    count(stats);
    if (mayPause) yield;
    if (!stats.isDirectory()) return;
    // A folder that its owner has locked is opened for a moment, with no pause before it is locked again.
    const locked = stats.uid === config.uid && (stats.mode & OWNER_CAN_LIST) !== OWNER_CAN_LIST;
    if (locked) attempt(() => chmodSync(path, stats.mode | OWNER_CAN_LIST));
    for (const name of attempt(() => readdirSync(path, "buffer")) ?? []) {
      yield* walk(Buffer.concat(path.equals(SLASH) ? [path, name] : [path, SLASH, name]), mayPause && !locked);
    }
    if (locked) attempt(() => chmodSync(path, stats.mode));
  }

  const steps = walk(SLASH, true);
  const advance = (): boolean => {
    for (const end = Date.now() + SLICE_MS; Date.now() < end; ) if (steps.next().done) return false;
    return true;
  };
  while (asUser(config, advance)) await nextTurn();

  const open = asUser(config, () =>
    processIds().flatMap((pid) => descriptorsOf(pid).map((fd) => attempt(() => statSync(fd)))),
  );
  for (const stats of open) if (stats?.isFile() && stats.nlink === 0) count(stats);
  return total;
}
