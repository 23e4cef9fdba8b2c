import { lstatSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { modeOf } from "./file-mode.js";

export type EntryKind = "file" | "executable" | "link";

export interface FolderEntry {
  /** Relative to the folder, with slashes. */
  path: string;
  kind: EntryKind | "folder";
  bytes: number;
  modified: Date;
  /** Without it, the mode is the usual one for its kind. */
  mode?: number;
  /** Where it is read from, if that is not its path in the folder. */
  source?: string;
  /** Stands in for a file on disk. */
  content?: Buffer;
}

export interface WalkRules {
  root: string;
  ignores(path: string, isFolder: boolean): boolean;
  /** Is told of a name that is not UTF-8, which is left out. Without it, the walk fails there. */
  onMisnamed?(path: string): void;
}

export const kindOfFile = (mode: number): EntryKind => (mode & 0o100 ? "executable" : "file");

/** What is in a folder and is not ignored. Links are not followed; sockets, pipes and devices are left out. */
export async function* walkFolder(rules: WalkRules, under = ""): AsyncGenerator<FolderEntry & { permissions: number }> {
  for (const child of await readdir(join(rules.root, under), { withFileTypes: true })) {
    const path = under ? `${under}/${child.name}` : child.name;
    if (rules.ignores(path, child.isDirectory())) continue;
    // Bytes that are not UTF-8 were read as U+FFFD, under which name the file cannot be found.
    if (rules.onMisnamed && path.includes("\uFFFD") && !lstatSync(join(rules.root, path), { throwIfNoEntry: false })) {
      rules.onMisnamed(path);
      continue;
    }
    const stats = lstatSync(join(rules.root, path));
    const mode = modeOf(join(rules.root, path), stats);
    const entry = { path, bytes: 0, modified: stats.mtime, permissions: mode & 0o1777 };
    if (stats.isFile()) yield { ...entry, kind: kindOfFile(mode), bytes: stats.size };
    else if (stats.isSymbolicLink()) yield { ...entry, kind: "link" };
    else if (stats.isDirectory()) {
      yield { ...entry, kind: "folder" };
      yield* walkFolder(rules, path);
    }
  }
}
