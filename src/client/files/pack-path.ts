import { realpath, stat } from "node:fs/promises";
import { basename, dirname, resolve } from "node:path";
import type { Readable } from "node:stream";
import { pack } from "tar-stream";
import { ShellyardError } from "../error.js";
import { Glob } from "./glob.js";
import { IgnoreRules } from "./ignore-rules.js";
import { type FolderEntry, packFolder, toReadable, walkFolder } from "./pack-folder.js";

export interface PackOptions {
  /** Leaves out `.git` and what git would ignore. */
  gitignore?: boolean | undefined;
  /** Globs of what to take all the same. */
  include?: readonly string[] | undefined;
}

/** A tar of a folder's contents, or of one file under its name, with modes and links as they are. */
export async function packPath(path: string, { gitignore = false, include = [] }: PackOptions): Promise<Readable> {
  const stats = await stat(path).catch((cause) => {
    throw new ShellyardError(`${resolve(path)} cannot be copied (${cause.code}). Check the path.`, "no_file", {
      cause,
    });
  });
  if (stats.isDirectory()) {
    const rules = new Selection(await realpath(path), gitignore, include.flatMap(Glob.parse));
    return packFolder(rules.root, walkSelection(rules));
  }
  if (!stats.isFile()) throw new ShellyardError(`${path} is no file or folder. Pass its bytes as stdin.`, "no_file");
  const { size: bytes, mtime: modified, mode } = stats;
  return packFolder(dirname(path), [{ path: basename(path), kind: "file", bytes, modified, mode: mode & 0o777 }]);
}

export function packContent(name: string, content: string | Uint8Array, mode: number): Readable {
  const archive = pack();
  archive.entry({ name, mode }, Buffer.from(content)).on("error", () => {});
  archive.finalize();
  return toReadable(archive);
}

async function* walkSelection(rules: Selection): AsyncGenerator<FolderEntry> {
  for await (const entry of walkFolder(rules)) {
    if (entry.kind === "folder" && !rules.takes(entry.path, true)) continue;
    yield { ...entry, mode: entry.permissions };
  }
}

class Selection extends IgnoreRules {
  constructor(
    root: string,
    private readonly gitignore: boolean,
    private readonly included: Glob[],
  ) {
    super(root);
  }

  takes(path: string, isFolder: boolean): boolean {
    return !this.gitignore || !super.ignores(path, isFolder) || this.included.some((glob) => glob.matches(path));
  }

  /** An ignored folder is still walked if something in it may be included. */
  override ignores(path: string, isFolder = false): boolean {
    return !this.takes(path, isFolder) && !(isFolder && this.included.some((glob) => glob.mayMatchBelow(path)));
  }
}
