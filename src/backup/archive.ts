import { createHash, type Hash } from "node:crypto";
import { mkdir, open, utimes, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { Readable, type Writable } from "node:stream";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { pack } from "tar-stream";
import { messageOf } from "../util/errors.js";
import { tarEntries } from "../util/tar-entries.js";

/** A backup is a plain tar of a data folder. Its last entry is in the format of `sha256sum`, and shows that it is whole. */

const CHECKSUMS = "SHA256SUMS";
const ENTRY_NAME = /^(shellyard\.db|api-key|(blobs|turns)\/\w[\w.-]*)$/;

export interface Source {
  name: string;
  path: string;
  /** Whether it may have been deleted since it was listed. */
  isOptional?: boolean;
}

export async function writeArchive(sources: Source[], output: Writable): Promise<void> {
  const archive = pack();
  const fill = async () => {
    let checksums = "";
    for (const { name, path, isOptional } of sources) {
      const file = await open(path).catch((error) =>
        isOptional && error.code === "ENOENT" ? undefined : Promise.reject(error),
      );
      if (!file) continue;
      // The turn log grows while it is read.
      const { size, mtime } = await file.stat();
      const hash = createHash("sha256");
      const content = size > 0 ? file.createReadStream({ end: size - 1, autoClose: false }) : Readable.from([]);
      await pipeline(hashing(content, hash), archive.entry({ name, size, mtime, mode: 0o600 })).finally(() =>
        file.close(),
      );
      checksums += `${hash.digest("hex")}  ${name}\n`;
    }
    archive.entry({ name: CHECKSUMS }, checksums);
    archive.finalize();
  };
  fill().catch((error) => archive.destroy(error));
  await pipeline(archive, output);
}

export async function readArchive(input: Readable, dir: string): Promise<void> {
  let [found, promised] = ["", ""];
  try {
    for await (const { header, content } of tarEntries(input)) {
      const { name, mtime } = header;
      if (name === CHECKSUMS) {
        promised = await text(content);
        continue;
      }
      if (!ENTRY_NAME.test(name)) throw new Error(`it holds ${JSON.stringify(name.slice(0, 100))}`);
      const [path, hash] = [join(dir, name), createHash("sha256")];
      await mkdir(dirname(path), { recursive: true, mode: 0o700 });
      await writeFile(path, hashing(content, hash), { flag: "wx", mode: 0o600 });
      if (mtime) await utimes(path, mtime, mtime);
      found += `${hash.digest("hex")}  ${name}\n`;
    }
  } catch (error) {
    throw error instanceof Error && "syscall" in error ? error : notWhole(messageOf(error));
  }
  if (!promised) throw notWhole("it is cut off");
  if (found !== promised) throw notWhole("its checksums do not match");
}

async function* hashing(pieces: AsyncIterable<Buffer>, hash: Hash): AsyncGenerator<Buffer> {
  for await (const piece of pieces) {
    hash.update(piece);
    yield piece;
  }
}

const notWhole = (reason: string) =>
  new Error(
    `That is not a whole backup (${reason}). Give an uncompressed file from 'shellyard backup'. Nothing was restored.`,
  );
