import { createHash } from "node:crypto";
import { once } from "node:events";
import { lstatSync, readFileSync } from "node:fs";
import { open, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Pack, pack } from "tar-stream";
import { modeOf } from "./file-mode.js";

const CHUNK_BYTES = 1 << 19;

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

/** Told of each file and link, with the SHA-256 of what was packed: a file's content, or a link's target. */
export type OnPacked = (path: string, kind: EntryKind, sha256: string) => void;

/** A tar stream of these entries of a folder. It fails if one cannot be read. */
export function packFolder(
  root: string,
  entries: Iterable<FolderEntry> | AsyncIterable<FolderEntry>,
  onPacked?: OnPacked,
): Readable {
  return packWith(async (archive) => {
    for await (const entry of entries) await add(archive, root, entry, onPacked);
  });
}

/** Returns the tar that `fill` writes. It fails if `fill` does. */
export function packWith(fill: (archive: Pack) => Promise<void>): Readable {
  const archive = pack();
  const stream = toReadable(archive.on("error", () => {}));
  fill(archive).then(
    () => archive.finalize(),
    (error) => archive.destroy(error),
  );
  return stream;
}

async function add(archive: Pack, root: string, entry: FolderEntry, onPacked?: OnPacked): Promise<void> {
  const { path: name, kind, modified: mtime, mode = kind === "file" ? 0o644 : 0o755 } = entry;
  if (kind === "folder") return void archive.entry({ name, type: "directory", mode, mtime }).on("error", () => {});

  const path = entry.source ?? join(root, name);
  // A plain header holds whole seconds, and `make` compares finer times.
  const pax = mtime.getTime() % 1000 > 0 ? { mtime: (mtime.getTime() / 1000).toFixed(3) } : null;
  const hash = onPacked && createHash("sha256");
  if (kind === "link") {
    const linkname = await readlink(path);
    hash?.update(linkname);
    archive.entry({ name, type: "symlink", linkname, mtime }).on("error", () => {});
  } else if (entry.content || entry.bytes <= CHUNK_BYTES) {
    // For a small file, a trip through the thread pool takes longer than the read.
    const content = entry.content ?? readFileSync(path);
    hash?.update(content);
    await once(archive.entry({ name, mode, mtime, pax }, content), "close");
  } else {
    const file = await open(path);
    const { size } = await file.stat();
    const content = file.createReadStream({ highWaterMark: CHUNK_BYTES });
    if (hash) content.on("data", (chunk) => hash.update(chunk));
    await pipeline(content, archive.entry({ name, size, mode, mtime, pax })).catch((cause) => {
      throw new Error(`${path} changed or failed while it was being read. Try again.`, { cause });
    });
  }
  if (hash) onPacked(name, kind, hash.digest("hex"));
}

/** Joins small pieces. Each header and each padding would otherwise be sent as a packet of its own. */
async function* inLargeChunks(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const gathered: Buffer[] = [];
  let bytes = 0;
  for await (const piece of pieces) {
    gathered.push(piece);
    bytes += piece.length;
    if (bytes < CHUNK_BYTES) continue;
    yield gathered.length === 1 ? piece : Buffer.concat(gathered);
    gathered.length = bytes = 0;
  }
  yield Buffer.concat(gathered);
}

export function toReadable(archive: Pack): Readable {
  return Readable.from(inLargeChunks(archive as AsyncIterable<Buffer>), { objectMode: false }).on("close", () =>
    archive.destroy(),
  );
}
