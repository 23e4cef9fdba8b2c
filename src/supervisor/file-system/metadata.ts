import { mkdirSync, readdirSync, readFileSync, rmSync, type Stats, writeFileSync } from "node:fs";
import type { SupervisorConfig } from "../../channel/messages.js";
import { attempt } from "../errors.js";

const keyOf = ({ ino, birthtimeMs }: Stats): string => `${ino}-${birthtimeMs}`;

/** Callers' labels on files. Node cannot set extended attributes, so they are kept by inode, which a rename keeps too. */
export class FileMetadata {
  private readonly folder: string;
  private readonly keys: Set<string>;

  constructor({ stateDir }: SupervisorConfig) {
    this.folder = `${stateDir}/metadata`;
    this.keys = new Set(attempt(() => readdirSync(this.folder)));
  }

  get(stats: Stats): Record<string, string> | undefined {
    const key = keyOf(stats);
    return this.keys.has(key) ? attempt(() => JSON.parse(readFileSync(`${this.folder}/${key}`, "utf8"))) : undefined;
  }

  set(stats: Stats, metadata: Record<string, string>): void {
    const key = keyOf(stats);
    if (Object.keys(metadata).length > 0) {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      writeFileSync(`${this.folder}/${key}`, JSON.stringify(metadata));
      this.keys.add(key);
    } else if (this.keys.delete(key)) rmSync(`${this.folder}/${key}`, { force: true });
  }
}
