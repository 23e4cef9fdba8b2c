import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { pack } from "tar-stream";
import { tarEntries } from "../../util/tar-entries.js";
import { toReadable } from "./pack-folder.js";

/** Gives the entries of one file's tar another name. */
export function renameEntries(tar: Readable, name: string): Readable {
  const archive = pack();
  const fill = async () => {
    for await (const { header, content } of tarEntries(tar)) {
      const { type, size, mode, mtime } = header;
      await pipeline(content, archive.entry({ name, type, size, mode, mtime }));
    }
    archive.finalize();
  };
  const stream = toReadable(archive.on("error", () => {}));
  fill().catch((error) => archive.destroy(error));
  return stream;
}
