import { createHash } from "node:crypto";
import { lstat, open, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Pack, pack } from "tar-stream";
import type { IgnoreRules } from "./ignore-rules.js";

export type EntryKind = "file" | "executable" | "link";

export interface FolderEntry {
  /** Relative to the folder, with slashes. */
  path: string;
  kind: EntryKind | "folder";
  bytes: number;
  modified: Date;
  /** Without it, the mode is the usual one for its kind. */
  mode?: number;
}

export const kindOfFile = (mode: number): EntryKind => (mode & 0o100 ? "executable" : "file");

/** What is in a folder and is not ignored. Links are not followed; sockets, pipes and devices are left out. */
export async function* walkFolder(rules: IgnoreRules, under = ""): AsyncGenerator<FolderEntry> {
  for (const child of await readdir(join(rules.root, under), { withFileTypes: true })) {
    const path = under ? `${under}/${child.name}` : child.name;
    if (rules.ignores(path, child.isDirectory())) continue;
    const stats = await lstat(join(rules.root, path));
    const entry = { path, bytes: 0, modified: stats.mtime };
    if (stats.isFile()) yield { ...entry, kind: kindOfFile(stats.mode), bytes: stats.size };
    else if (stats.isSymbolicLink()) yield { ...entry, kind: "link" };
    else if (stats.isDirectory()) {
      yield { ...entry, kind: "folder" };
      yield* walkFolder(rules, path);
    }
  }
}

/** Told of each file and link, with the SHA-256 of what was packed: a file's content, or a link's target. */
export type OnPacked = (path: string, kind: EntryKind, sha256: string) => void;

/** A tar stream of these entries of a folder. It fails if one cannot be read. */
export function packFolder(
  root: string,
  entries: Iterable<FolderEntry> | AsyncIterable<FolderEntry>,
  onPacked?: OnPacked,
): Readable {
  const archive = pack();
  const fill = async () => {
    for await (const entry of entries) await add(archive, root, entry, onPacked);
    archive.finalize();
  };
  const stream = Readable.from(archive, { objectMode: false });
  fill().catch((error) => archive.destroy(error));
  return stream;
}

async function add(archive: Pack, root: string, entry: FolderEntry, onPacked?: OnPacked): Promise<void> {
  const { path: name, kind, modified: mtime, mode = kind === "file" ? 0o644 : 0o755 } = entry;
  if (kind === "folder") return void archive.entry({ name, type: "directory", mode, mtime }).on("error", () => {});

  const hash = createHash("sha256");
  if (kind === "link") {
    const linkname = await readlink(join(root, name));
    hash.update(linkname);
    archive.entry({ name, type: "symlink", linkname, mtime }).on("error", () => {});
  } else {
    const file = await open(join(root, name));
    const { size } = await file.stat();
    const content = file.createReadStream().on("data", (chunk) => hash.update(chunk));
    const sink = archive.entry({ name, size, mode, mtime });
    await pipeline(content, sink).catch((cause) => {
      throw new Error(`${join(root, name)} changed or failed while it was being read. Try again.`, { cause });
    });
  }
  onPacked?.(name, kind, hash.digest("hex"));
}
