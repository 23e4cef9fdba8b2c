import {
  closeSync,
  constants,
  createReadStream,
  createWriteStream,
  fstatSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  unlinkSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { FileEntry, SupervisorConfig } from "../../channel/messages.js";
import { attempt, errnoError } from "../errors.js";
import { asUser } from "../user.js";

/**
 * Files under the working directory, reached with the rights of the commands' user. A command that swaps a link in
 * between a check and its use therefore gains nothing that it could not read or write by itself.
 */

const UPLOAD_PREFIX = ".shellyard-upload-";
const CHUNK_BYTES = 1 << 20;

let uploads = 0;

function confine({ workDir }: SupervisorConfig, path: string): string {
  const real = realpathSync(path);
  if (!`${real}/`.startsWith(`${realpathSync(workDir)}/`)) throw errnoError("EXDEV", `${path} leads out of ${workDir}`);
  return real;
}

/**
 * The regular files under `root`, nearest first, or `root` alone if it is one. A link counts if it leads to a file
 * inside the working directory; links to folders are not followed.
 */
export function listFiles(config: SupervisorConfig, root: string, limit: number): FileEntry[] {
  return asUser(config, () => {
    const rootStats = attempt(() => statSync(root)) && statSync(confine(config, root));
    if (rootStats?.isFile()) return [toEntry(root, rootStats)];
    const files: FileEntry[] = [];
    const dirs = [root];
    for (const dir of dirs) {
      for (const name of attempt(() => readdirSync(dir)) ?? []) {
        const path = join(dir, name);
        const own = attempt(() => lstatSync(path));
        if (own?.isDirectory()) dirs.push(path);
        const stats = own?.isSymbolicLink() ? attempt(() => statSync(confine(config, path))) : own;
        if (!stats?.isFile() || name.startsWith(UPLOAD_PREFIX)) continue;
        if (files.push(toEntry(path, stats, own)) >= limit) return files;
      }
    }
    return files;
  });
}

/** `own` differs from `stats` for a link, which takes none of its target's blocks. */
const toEntry = (path: string, stats: Stats, own = stats): FileEntry => ({
  path,
  bytes: stats.size,
  usedBytes: Math.min(own.size, own.blocks * 512) / Math.max(1, own.nlink),
  modifiedMs: stats.mtimeMs,
});

export function readFile(config: SupervisorConfig, path: string): Readable {
  // Non-blocking, or a FIFO in the file's place would hang the supervisor.
  const fd = asUser(config, () => openSync(confine(config, path), constants.O_RDONLY | constants.O_NONBLOCK));
  const stats = fstatSync(fd);
  if (!stats.isFile()) {
    closeSync(fd);
    throw errnoError("ENOENT", `${path} is not a regular file`);
  }
  // The end is fixed now, so that reading a file that keeps growing ends too.
  const end = Math.max(0, stats.size - 1);
  return createReadStream("", { fd, end, highWaterMark: Math.min(end + 1, CHUNK_BYTES) });
}

/** The file appears whole or not at all, and replaces a link of its name without following it. */
export async function writeFile(config: SupervisorConfig, path: string, content: Readable): Promise<FileEntry> {
  const dir = asUser(config, () => makeDirectory(config, dirname(path)));
  const partial = join(dir, `${UPLOAD_PREFIX}${process.pid}-${Date.now()}-${uploads++}`);
  const fd = asUser(config, () => openSync(partial, "wx", 0o644));
  try {
    await pipeline(content.iterator({ destroyOnReturn: false }), createWriteStream("", { fd }));
    if ("aborted" in content && content.aborted) throw errnoError("EPIPE", "The upload was cut off");
    return asUser(config, () => {
      const stats = lstatSync(partial);
      renameSync(partial, join(dir, basename(path)));
      return toEntry(path, stats);
    });
  } finally {
    attempt(() => asUser(config, () => rmSync(partial, { force: true })));
  }
}

function makeDirectory(config: SupervisorConfig, dir: string): string {
  if (lstatSync(dir, { throwIfNoEntry: false })) return confine(config, dir);
  mkdirSync(join(makeDirectory(config, dirname(dir)), basename(dir)));
  return confine(config, dir);
}

export function deleteFile(config: SupervisorConfig, path: string): void {
  asUser(config, () => unlinkSync(join(confine(config, dirname(path)), basename(path))));
}
