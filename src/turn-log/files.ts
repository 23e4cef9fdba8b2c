import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";

export const turnLogDir = (dataDir: string): string => join(dataDir, "turns");

/** Oldest first: a file's name begins with the time when it was opened. */
export function turnLogFiles(dataDir: string): string[] {
  const dir = turnLogDir(dataDir);
  const names = existsSync(dir) ? readdirSync(dir) : [];
  return names
    .filter((name) => name.endsWith(".jsonl"))
    .sort()
    .map((name) => join(dir, name));
}
