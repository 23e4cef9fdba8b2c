import { readlinkSync } from "node:fs";
import { join, posix } from "node:path";
import { oneLine } from "../../util/escape.js";
import { libraryWarnings, type OnWarning } from "../warnings.js";
import { expandGitFile } from "./git-folder.js";
import { GitRules } from "./git-rules.js";
import { Glob } from "./glob.js";
import { type FolderEntry, type WalkRules, walkFolder } from "./walk-folder.js";

export interface PackOptions {
  /** Leaves out `.git` and what git ignores. */
  gitignore?: boolean | undefined;
  /** Globs of what to take all the same. */
  include?: readonly string[] | undefined;
  /** Globs of what to leave out in any case. */
  exclude?: readonly string[] | undefined;
}

const MAX_SHOWN_PATHS = 5;

/** Returns the entries of a folder that the options choose. The warnings come when the walk has ended. */
export const selectEntries = (root: string, options: PackOptions, onWarning: OnWarning): AsyncGenerator<FolderEntry> =>
  new Selection(root, options, onWarning).entries();

class Selection implements WalkRules {
  private readonly git: GitRules | undefined;
  private readonly included: Patterns;
  private readonly excluded: Patterns;
  private readonly misnamed: string[] = [];

  constructor(
    readonly root: string,
    { gitignore, include = [], exclude = [] }: PackOptions,
    private readonly onWarning: OnWarning,
  ) {
    this.git = gitignore ? new GitRules(root, onWarning) : undefined;
    this.included = new Patterns(include);
    this.excluded = new Patterns(exclude);
  }

  async *entries(): AsyncGenerator<FolderEntry> {
    const danglingLinks: string[] = [];
    for await (const found of walkFolder(this)) {
      const { path, kind } = found;
      if (kind === "folder" && !this.takes(path, true)) continue;
      if (kind === "link" && this.git && this.leavesFolder(path)) danglingLinks.push(path);
      const entry = { ...found, mode: found.permissions };
      if (this.git && kind !== "folder" && kind !== "link" && posix.basename(path) === ".git")
        yield* expandGitFile(this.root, entry);
      else yield entry;
    }

    for (const pattern of this.included.unmatched) this.onWarning(libraryWarnings.noMatch("include", pattern));
    for (const pattern of this.excluded.unmatched) this.onWarning(libraryWarnings.noMatch("exclude", pattern));
    if (this.misnamed.length > 0) this.onWarning(libraryWarnings.nameNotUtf8(showPaths(this.misnamed)));
    if (danglingLinks.length > 0) this.onWarning(libraryWarnings.linkLeavesFolder(showPaths(danglingLinks)));
  }

  /** An ignored folder is still walked if something in it may be included. */
  ignores(path: string, isFolder: boolean): boolean {
    const isTaken = this.takes(path, isFolder);
    return this.excluded.matches(path) || !(isTaken || (isFolder && this.included.mayMatchBelow(path)));
  }

  onMisnamed(path: string): void {
    this.misnamed.push(path);
  }

  private takes(path: string, isFolder: boolean): boolean {
    if (this.included.matches(path) || !this.git?.ignores(path, isFolder)) return true;
    // A submodule's `.git` file goes wherever the repository's `.git` does.
    const isSubmodules = !isFolder && path.endsWith("/.git") && !this.git.ignores(posix.dirname(path), true);
    return isSubmodules && this.included.wouldMatch(".git");
  }

  private leavesFolder(link: string): boolean {
    const target = readlinkSync(join(this.root, link));
    return !target.startsWith("/") && /^\.\.(\/|$)/.test(posix.join(posix.dirname(link), target));
  }
}

/** Globs that remember which of them have matched nothing. */
class Patterns {
  readonly unmatched: Set<string>;
  private readonly globs: { pattern: string; glob: Glob }[];

  constructor(patterns: readonly string[]) {
    this.unmatched = new Set(patterns);
    this.globs = patterns.flatMap((pattern) => Glob.parse(pattern).map((glob) => ({ pattern, glob })));
  }

  matches(path: string): boolean {
    const matching = this.globs.filter(({ glob }) => glob.matches(path));
    for (const { pattern } of matching) this.unmatched.delete(pattern);
    return matching.length > 0;
  }

  wouldMatch(path: string): boolean {
    return this.globs.some(({ glob }) => glob.matches(path));
  }

  mayMatchBelow(folder: string): boolean {
    return this.globs.some(({ glob }) => glob.mayMatchBelow(folder));
  }
}

export function showPaths(paths: string[]): string {
  const more = paths.length - MAX_SHOWN_PATHS;
  return paths.slice(0, MAX_SHOWN_PATHS).map(oneLine).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
