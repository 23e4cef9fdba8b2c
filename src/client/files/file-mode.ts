import { closeSync, openSync, readSync, type Stats } from "node:fs";

/** Returns a file's or folder's mode. Windows has no executable bits, so there a file that starts with `#!` gets them. */
export function modeOf(path: string, stats: Stats): number {
  if (process.platform !== "win32") return stats.mode;
  return stats.isFile() && !startsAsScript(path) ? 0o644 : 0o755;
}

function startsAsScript(path: string): boolean {
  const [fd, start] = [openSync(path, "r"), Buffer.alloc(2)];
  try {
    readSync(fd, start);
    return start.toString() === "#!";
  } finally {
    closeSync(fd);
  }
}
