import { mkdtempSync } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { removeInstallation } from "../../app/engine-tasks.js";
import { codeOf } from "../../util/errors.js";

const PREFIX = "shellyard-embedded-";

/** Makes a data folder whose name tells which process uses it. */
export const makeScratchFolder = (): string => mkdtempSync(resolve(tmpdir(), `${PREFIX}${process.pid}-`));

/** Removes the folders of servers that were killed before they could clean up. */
export async function removeStaleFolders(): Promise<void> {
  for (const name of await readdir(tmpdir()).catch(() => [])) {
    if (!name.startsWith(PREFIX) || !isDead(Number.parseInt(name.slice(PREFIX.length), 10))) continue;
    const path = join(tmpdir(), name);
    const stats = await lstat(path).catch(() => undefined);
    const isOurs = stats?.isDirectory() && stats.uid === (process.getuid?.() ?? stats.uid);
    // A process in another pid namespace only looks dead. It holds the folder's lock, so this fails.
    if (isOurs) await removeInstallation(path).catch(() => {});
  }
}

function isDead(pid: number): boolean {
  try {
    return !process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
}
