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

/** Each session of `shellyard agent` has a data folder of its own in here, as only one process can hold a folder. */
export const agentsDir = (dataDir: string): string => join(dataDir, "agents");

export function agentDataDirs(dataDir: string): string[] {
  const dir = agentsDir(dataDir);
  return (existsSync(dir) ? readdirSync(dir) : []).sort().map((name) => join(dir, name));
}
