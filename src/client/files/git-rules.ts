import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { libraryWarnings, type OnWarning } from "../warnings.js";
import { findRepository, IgnoreRules } from "./ignore-rules.js";

/** Whether a path, which is relative to the root, is ignored. */
type Rule = (path: string, isFolder: boolean) => boolean;

/** Git sets these for a hook, and they would make it answer for another repository than the folder's. */
const REPOSITORY_VARIABLES = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|PREFIX)$/;

/** On macOS and Windows, git's spelling of a name can differ from the disk's. */
const spelling = (path: string): string => (process.platform === "linux" ? path : path.normalize().toLowerCase());

/**
 * What git ignores in a folder, as git itself tells. Each submodule answers for its own files. Where git cannot be
 * asked, the .gitignore files decide.
 */
export class GitRules {
  private readonly byFolder = new Map<string, Rule>();
  private readonly withoutGit: Rule;

  constructor(
    private readonly root: string,
    private readonly onWarning: OnWarning,
  ) {
    const rules = new IgnoreRules(root);
    this.withoutGit = (path, isFolder) => rules.ignores(path, isFolder);
  }

  ignores(path: string, isFolder: boolean): boolean {
    return posix.basename(path) === ".git" || this.ruleIn(posix.dirname(path))(path, isFolder);
  }

  private ruleIn(folder: string): Rule {
    const rule = this.byFolder.get(folder) ?? this.findRule(folder);
    this.byFolder.set(folder, rule);
    return rule;
  }

  private findRule(folder: string): Rule {
    if (folder === ".") return (findRepository(this.root) && this.askGit(folder)) || this.withoutGit;
    if (this.ignores(folder, true)) return () => true;
    if (!existsSync(join(this.root, folder, ".git"))) return this.ruleIn(posix.dirname(folder));
    return this.askGit(folder) ?? this.withoutGit;
  }

  /** A folder that was asked for by name counts even where its repository ignores it. Git is told that it is the top. */
  private askAsTop(folder: string): Rule {
    const cwd = join(this.root, folder);
    const GIT_DIR = git(cwd, ["rev-parse", "--absolute-git-dir"]).stdout.trim();
    const byGit = this.askGit(folder, { GIT_DIR, GIT_WORK_TREE: cwd, GIT_INDEX_FILE: join(GIT_DIR, "no-index") });
    return (path, isFolder) => this.withoutGit(path, isFolder) || Boolean(byGit?.(path, isFolder));
  }

  private askGit(folder: string, asTop?: NodeJS.ProcessEnv): Rule | undefined {
    const cwd = join(this.root, folder);
    const others = ["ls-files", "-z", "--others", "--exclude-standard"];
    const listing = git(cwd, [...others, "--cached"], asTop);
    // Without git, the error is ENOENT and there is no status.
    if (listing.status) this.onWarning(libraryWarnings.gitFailed(cwd, listing.stderr.split("\n")[0] ?? ""));
    if (listing.status !== 0) return undefined;
    if (!asTop && listing.stdout === "" && git(cwd, ["check-ignore", "-q", "."]).status === 0)
      return this.askAsTop(folder);

    const toPaths = (text: string) =>
      text.split("\0").flatMap((name) => (name ? spelling(posix.join(folder, name, ".")) : []));
    const listed = new Set(toPaths(listing.stdout).flatMap(withParents));
    // The first list has no empty folders. This one has the topmost of the folders that hold no tracked file.
    const untracked = new Set(toPaths(git(cwd, [...others, "--directory"], asTop).stdout));
    const isUntracked = (path: string) =>
      untracked.has(".") || withParents(spelling(path)).some((each) => untracked.has(each));
    return (path, isFolder) =>
      !listed.has(spelling(path)) && !(isFolder && isUntracked(path) && !this.withoutGit(path, true));
  }
}

const withParents = (path: string): string[] =>
  path.split("/").map((_, index, names) => names.slice(0, index + 1).join("/"));

function git(cwd: string, args: string[], variables?: NodeJS.ProcessEnv) {
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !REPOSITORY_VARIABLES.test(name)));
  // A repository's own configuration could name any program as its monitor.
  return spawnSync("git", ["-c", "core.fsmonitor=", ...args], {
    cwd,
    env: { ...env, ...variables },
    encoding: "utf8",
    maxBuffer: Infinity,
  });
}
