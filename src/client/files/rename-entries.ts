import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Pack } from "tar-stream";
import { tarEntries } from "../../util/tar-entries.js";
import { packWith } from "./pack-folder.js";

/** Returns an entry's new name, or nothing to leave it out. */
type Rename = (name: string) => string | undefined;

export const renameEntries = (tar: Readable, rename: Rename): Readable =>
  packWith((archive) => copyEntries(tar, archive, rename));

export async function copyEntries(tar: Readable, archive: Pack, rename: Rename): Promise<void> {
  for await (const { header, content } of tarEntries(tar)) {
    const name = rename(header.name);
    if (name === undefined) continue;
    const { type, size, mode, mtime, linkname } = header;
    if (type === "file") await pipeline(content, archive.entry({ name, type, size, mode, mtime }));
    else
      await new Promise((done, fail) =>
        archive
          .entry({ name, type, mode, mtime, linkname }, (error) => (error ? fail(error) : done(null)))
          .on("error", () => {}),
      );
  }
}
