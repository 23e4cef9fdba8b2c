import { realpath, stat } from "node:fs/promises";
import { basename, dirname, posix, resolve } from "node:path";
import type { Readable } from "node:stream";
import { pack } from "tar-stream";
import { WORK_DIR } from "../../sandbox/runtime.js";
import { ShellyardError } from "../error.js";
import { emitProcessWarning, type OnWarning } from "../warnings.js";
import { modeOf } from "./file-mode.js";
import { packFolder, toReadable } from "./pack-folder.js";
import { type PackOptions, selectEntries } from "./selection.js";
import type { FolderEntry } from "./walk-folder.js";

/** A file or a folder that a box has from its start. */
export type BoxFile = {
  /** Its path in the box. */
  target: string;
  /** The mode of the file, or of each file in the folder. Without it, all users can read them. */
  mode?: number | undefined;
} & ({ source: string } | { content: string | Uint8Array });

/** A tar of a folder's contents, or of one file under its name, with modes and links as they are. */
export async function packPath(path: string, options: PackOptions, onWarning = emitProcessWarning): Promise<Readable> {
  const { root, entries } = await findEntries(path, options, onWarning);
  return packFolder(root, entries);
}

/** A tar of these files, to be unpacked at `/`. A source that is missing fails here, before anything is sent. */
export async function packBoxFiles(files: readonly BoxFile[], onWarning: OnWarning): Promise<Readable> {
  const packed: FolderEntry[] = [];
  for (const file of files) {
    const path = posix.resolve(WORK_DIR, file.target).slice(1);
    if ("content" in file) {
      if (file.target.endsWith("/"))
        throw new ShellyardError(`The target '${file.target}' is a folder. Add the file's name.`, "invalid_option");
      const content = Buffer.from(file.content);
      packed.push({
        path,
        kind: "file",
        bytes: content.length,
        modified: new Date(),
        mode: file.mode ?? 0o644,
        content,
      });
      continue;
    }
    const { root, entries, isFolder } = await findEntries(file.source, {}, onWarning);
    for await (const entry of entries) {
      const { kind, mode = 0 } = entry;
      const readable = mode | (mode & 0o100 ? 0o555 : 0o444);
      packed.push({
        ...entry,
        path: isFolder || file.target.endsWith("/") ? posix.join(path, entry.path) : path,
        source: resolve(root, entry.path),
        mode: kind === "folder" ? readable : (file.mode ?? readable),
      });
    }
  }
  return packFolder("/", packed);
}

export function packContent(name: string, content: string | Uint8Array, mode: number): Readable {
  const archive = pack();
  archive.entry({ name, mode }, Buffer.from(content)).on("error", () => {});
  archive.finalize();
  return toReadable(archive);
}

async function findEntries(path: string, options: PackOptions, onWarning: OnWarning) {
  const stats = await stat(path).catch((cause) => {
    throw new ShellyardError(`${resolve(path)} cannot be copied (${cause.code}). Check the path.`, "no_file", {
      cause,
    });
  });
  if (stats.isDirectory()) {
    const root = await realpath(path);
    return { root, entries: selectEntries(root, options, onWarning), isFolder: true };
  }
  if (!stats.isFile()) throw new ShellyardError(`${path} is no file or folder. Pass its bytes as stdin.`, "no_file");
  const { size: bytes, mtime: modified } = stats;
  const entry: FolderEntry = { path: basename(path), kind: "file", bytes, modified, mode: modeOf(path, stats) & 0o777 };
  return { root: dirname(path), entries: [entry], isFolder: false };
}
