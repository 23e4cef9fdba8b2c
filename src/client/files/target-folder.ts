import { closeSync, constants, fchmodSync, futimesSync, lstatSync, openSync, type Stats, writeFileSync } from "node:fs";
import { chmod, copyFile, lstat, mkdir, realpath, symlink, unlink } from "node:fs/promises";
import { join, sep } from "node:path";
import type { TarEntry } from "../../util/tar-entries.js";
import { makeFolder } from "./make-folder.js";
import { resolveLinkTarget } from "./untrusted-paths.js";

/** An entry that is not written, and why. */
export class Refusal extends Error {}

/** Calls on one entry are synchronous: a trip through the thread pool takes several times as long as they do. */
function lookAt(path: string): Stats | undefined {
  try {
    return lstatSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** Splits a path from an archive into names, and refuses one that leads out of the target. */
export function namesIn(path: string): string[] {
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  if (path.startsWith("/") || names.includes("..")) throw new Refusal("its path leads outside the target");
  assertPortable(path);
  return names;
}

function assertPortable(path: string): void {
  if (path.includes("\0") || (sep === "\\" && /[\\:]/.test(path))) throw new Refusal("this system allows no such name");
}

/**
 * A folder that takes untrusted entries. Nothing is written through a link, and a folder is never replaced, so a
 * path that was checked stays what it was.
 */
export class TargetFolder {
  private readonly made = new Map<string, "file" | "link">();
  private readonly folders = new Map<string, { isNew: boolean; mode?: number }>();

  static async open(dir: string): Promise<TargetFolder> {
    await makeFolder(dir);
    return new TargetFolder(await realpath(dir));
  }

  private constructor(private readonly root: string) {}

  async addFolder(names: string[], mode?: number): Promise<string> {
    let path = this.root;
    for (const name of names) {
      path = join(path, name);
      if (this.folders.has(path)) continue;
      const found = lookAt(path);
      if (found && !found.isDirectory()) throw new Refusal(`'${name}' is a link or a file here, and not a folder`);
      if (!found) await mkdir(path);
      this.folders.set(path, { isNew: !found });
    }
    const folder = this.folders.get(path);
    if (folder?.isNew && mode !== undefined) folder.mode = mode & 0o777;
    return path;
  }

  async addFile(names: string[], { header: { mode = 0o644, mtime }, content }: TarEntry): Promise<void> {
    const path = await this.clear(names);
    const fd = openSync(path, "wx", 0o600);
    try {
      for await (const piece of content) writeFileSync(fd, piece);
      fchmodSync(fd, mode & 0o777);
      if (mtime && mtime.getTime() > 0) futimesSync(fd, mtime, mtime);
    } finally {
      closeSync(fd);
    }
    this.made.set(path, "file");
  }

  /** A hard link becomes a copy, and only of a file that came in the same archive. Returns its size. */
  async addCopy(names: string[], original: string[]): Promise<number> {
    const source = join(this.root, ...original);
    if (this.made.get(source) !== "file" || source === join(this.root, ...names))
      throw new Refusal("it is a hard link to a file that was not copied");
    const path = await this.clear(names);
    await copyFile(source, path, constants.COPYFILE_EXCL);
    this.made.set(path, "file");
    return (await lstat(path)).size;
  }

  async addLink(names: string[], target: string): Promise<void> {
    assertPortable(target);
    if (!(await this.staysInside(names.slice(0, -1), target))) throw new Refusal("it links outside the target");
    const path = await this.clear(names);
    await symlink(target, path);
    this.made.set(path, "link");
  }

  /** Modes come last, children first, since a folder may be one that cannot be written. */
  async finish(): Promise<void> {
    for (const [path, { mode }] of [...this.folders].reverse()) if (mode !== undefined) await chmod(path, mode);
  }

  /** A link that was in the folder before may lead out of it, so those on the way are followed. */
  private async staysInside(parents: string[], target: string): Promise<boolean> {
    const resolved = resolveLinkTarget(parents, target);
    if (!resolved) return false;
    let path = join(this.root, ...resolved.base);
    for (const step of resolved.names) {
      path = join(path, step);
      if (this.made.has(path) || !lookAt(path)?.isSymbolicLink()) continue;
      const real = await realpath(path).catch(() => "");
      if (!(real + sep).startsWith(join(this.root, sep))) return false;
    }
    return true;
  }

  private async clear(names: string[]): Promise<string> {
    const path = join(await this.addFolder(names.slice(0, -1)), ...names.slice(-1));
    const found = lookAt(path);
    if (found?.isDirectory()) throw new Refusal("a folder of that name is in the way");
    if (found) await unlink(path);
    return path;
  }
}
