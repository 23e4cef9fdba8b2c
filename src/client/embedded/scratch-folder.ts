import { spawn } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { lstat, readdir } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { removeInstallation } from "../../app/engine-tasks.js";
import { codeOf } from "../../util/errors.js";
import { packagePath } from "../../util/package-path.js";

const PREFIX = "shellyard-embedded-";
const REAPER = packagePath("dist/client/reaper.js");

/** A data folder that goes, with its sandboxes, however this process ends. */
export function makeScratchFolder(): { path: string; remove(): Promise<void> } {
  const path = mkdtempSync(resolve(tmpdir(), `${PREFIX}${process.pid}-`));
  // A shell waits for a line on a pipe. If the pipe closes without one, this process has died, and the shell starts the
  // reaper.
  const watcher = spawn("/bin/sh", ["-c", 'read -r _ || exec "$@"', "sh", process.execPath, REAPER, path], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
    env: { ...process.env, NODE_OPTIONS: "" },
  });
  watcher.on("error", () => {}).unref();
  (watcher.stdin as Socket | null)?.on("error", () => {}).unref();
  return {
    path,
    async remove() {
      await removeInstallation(path);
      watcher.stdin?.end("\n");
    },
  };
}

/** Removes the folders of dead processes whose watcher died too, or never started. */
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
