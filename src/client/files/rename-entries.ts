import { once } from "node:events";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Pack } from "tar-stream";
import { tarEntries } from "../../util/tar-entries.js";
import { packWith } from "./pack-folder.js";

const MAX_GATHERED_BYTES = 1 << 19;

/** Returns an entry's new name, or nothing to leave it out. */
type Rename = (name: string) => string | undefined;

export const renameEntries = (tar: Readable, rename: Rename): Readable =>
  packWith((archive) => copyEntries(tar, archive, rename));

export async function copyEntries(tar: Readable, archive: Pack, rename: Rename): Promise<void> {
  for await (const { header, content } of tarEntries(tar)) {
    const name = rename(header.name);
    if (name === undefined) continue;
    const { type, size = 0, mode, mtime, linkname } = header;
    const entry = { name, type, mode, mtime, linkname };
    // A pipeline for each of many small files would take most of the time.
    if (size > MAX_GATHERED_BYTES) await pipeline(content, archive.entry({ ...entry, size }));
    else await once(archive.entry(entry, await gather(content)), "close");
  }
}

async function gather(content: AsyncIterable<Buffer>): Promise<Buffer> {
  const pieces: Buffer[] = [];
  for await (const piece of content) pieces.push(piece);
  return Buffer.concat(pieces);
}
