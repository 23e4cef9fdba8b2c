import { createHash } from "node:crypto";
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, posix } from "node:path";
import { modeOf } from "../../client/files/file-mode.js";
import { isInGitFolder, resolveLinkTarget } from "../../client/files/untrusted-paths.js";
import { type EntryKind, kindOfFile } from "../../client/files/walk-folder.js";
import { randomHex } from "../../protocol/ids.js";
import { codeOf } from "../../util/errors.js";

/** A file's content, or a link's target. */
export interface Version {
  kind: EntryKind;
  content: Buffer;
}

export const fingerprint = (kind: EntryKind, sha256: string): string => `${kind}:${sha256}`;

export const fingerprintVersion = (version: Version | undefined): string | undefined =>
  version && fingerprint(version.kind, createHash("sha256").update(version.content).digest("hex"));

/** Returns why a path from a sandbox cannot be in the project, or nothing if it can. */
export function unsafePathReason(path: string): string | undefined {
  const names = path.split("/");
  if (names.some((name) => ["", ".", ".."].includes(name) || /[\\\0]/.test(name)))
    return "it is no path inside the folder";
  if (path.includes("\ufffd")) return "its name is not UTF-8";
  return isInGitFolder(path) ? "nothing under .git is written" : undefined;
}

/** The user's folder. Paths and contents come from a sandbox, so none is read or written through a link. */
export class ProjectFolder {
  constructor(readonly root: string) {}

  read(path: string): Version | undefined {
    const stats = unsafePathReason(path) || this.obstacleAbove(path) ? undefined : this.stat(path);
    const absolute = join(this.root, path);
    if (stats?.isSymbolicLink()) return { kind: "link", content: readlinkSync(absolute, "buffer") };
    return stats?.isFile() ? { kind: kindOfFile(modeOf(absolute, stats)), content: readFileSync(absolute) } : undefined;
  }

  /** Returns why this version must not be written here, or nothing if it may be. */
  unsafeReason(path: string, version: Version): string | undefined {
    const outside = version.kind === "link" && !this.staysInside(path, version.content.toString());
    return unsafePathReason(path) ?? (outside ? "the link could lead outside the folder, or into .git" : undefined);
  }

  /** Replaces what is at the path, whole or not at all. */
  write(path: string, version: Version): void {
    const obstacle = this.obstacleAbove(path);
    const fault =
      this.unsafeReason(path, version) ?? (obstacle && `${obstacle} is a link or a file here, not a folder`);
    if (fault) throw new Error(fault);
    const old = this.stat(path);
    if (old && !old.isFile() && !old.isSymbolicLink()) throw new Error("a folder or a special file is in its place");

    const absolute = join(this.root, path);
    const draft = join(dirname(absolute), `.shellyard-${randomHex(12)}`);
    mkdirSync(dirname(absolute), { recursive: true });
    try {
      if (version.kind === "link") symlinkSync(version.content, draft);
      else writeDraft(draft, version, old?.isFile() ? old.mode : undefined);
      renameSync(draft, absolute);
    } finally {
      rmSync(draft, { force: true });
    }
  }

  /** Also removes the folders that this leaves empty. */
  delete(path: string): void {
    if (!this.read(path)) return;
    unlinkSync(join(this.root, path));
    try {
      for (let dir = posix.dirname(path); dir !== "."; dir = posix.dirname(dir)) rmdirSync(join(this.root, dir));
    } catch {}
  }

  /** No folder on the way to the target may be a link, since that could lead anywhere. */
  private staysInside(path: string, target: string): boolean {
    const resolved = resolveLinkTarget(path.split("/").slice(0, -1), target);
    if (!resolved) return false;
    const reached = [...resolved.base, ...resolved.names].join("/");
    if (reached === "") return true;
    const obstacle = unsafePathReason(reached) ? undefined : this.obstacleAbove(`${reached}/`);
    return !unsafePathReason(reached) && !(obstacle && this.stat(obstacle)?.isSymbolicLink());
  }

  /** The first of a path's parents that exists and is no real folder. */
  private obstacleAbove(path: string): string | undefined {
    const names = path.split("/");
    const parents = names.slice(1).map((_, index) => names.slice(0, index + 1).join("/"));
    return parents.find((parent) => this.stat(parent)?.isDirectory() === false);
  }

  private stat(path: string): Stats | undefined {
    try {
      return lstatSync(join(this.root, path));
    } catch (error) {
      if (["ENOENT", "ENOTDIR", "ENAMETOOLONG"].includes(String(codeOf(error)))) return undefined;
      throw error;
    }
  }
}

/** The sandbox decides only whether a file is executable. The rest of its mode is kept. */
function writeDraft(draft: string, { kind, content }: Version, oldMode: number | undefined): void {
  const isExecutable = kind === "executable";
  const freshMode = isExecutable ? 0o777 : 0o666;
  writeFileSync(draft, content, { flag: "wx", mode: oldMode === undefined ? freshMode : 0o600 });
  if (oldMode === undefined) return;
  const plain = oldMode & 0o666;
  const changedMode = isExecutable ? plain | ((plain & 0o444) >> 2) : plain;
  chmodSync(draft, kindOfFile(oldMode) === kind ? oldMode & 0o777 : changedMode);
}
