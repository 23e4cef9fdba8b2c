import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { open, readlink } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Pack, pack } from "tar-stream";
import type { EntryKind, FolderEntry } from "./walk-folder.js";

const CHUNK_BYTES = 1 << 19;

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
