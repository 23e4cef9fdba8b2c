import { existsSync, lstatSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import ignore, { type Ignore } from "ignore";

/** What git would ignore in a folder: its .gitignore files, those above it in its repository, and `info/exclude`. */
export class IgnoreRules {
  private readonly byFile = new Map<string, Ignore | undefined>();
  private readonly top: string;

  /** `leftOut` holds absolute paths that are ignored whatever the rules say. */
  constructor(
    readonly root: string,
    private readonly leftOut: string[] = [],
  ) {
    this.top = findRepository(root) ?? root;
  }

  /** `path` is relative to the root, with slashes. */
  ignores(path: string, isFolder = false): boolean {
    const names = path.split("/");
    return names.some((name, index) => {
      const absolute = join(this.root, ...names.slice(0, index + 1));
      return (
        name === ".git" ||
        this.leftOut.includes(absolute) ||
        this.matches(absolute, isFolder || index < names.length - 1)
      );
    });
  }

  /** The nearest file with a rule that matches the path decides. */
  private matches(absolute: string, isFolder: boolean): boolean {
    const sources: [dir: string, file: string][] = [];
    for (let dir = absolute; dir !== this.top; ) {
      dir = dirname(dir);
      sources.push([dir, ".gitignore"]);
    }
    sources.push([this.top, ".git/info/exclude"]);

    for (const [dir, file] of sources) {
      const verdict = this.rulesIn(dir, file)?.test(`${this.within(dir, absolute)}${isFolder ? "/" : ""}`);
      if (verdict?.ignored || verdict?.unignored) return verdict.ignored;
    }
    return false;
  }

  private within(dir: string, absolute: string): string {
    return relative(dir, absolute).split(sep).join("/");
  }

  private rulesIn(dir: string, name: string): Ignore | undefined {
    const file = join(dir, name);
    if (!this.byFile.has(file)) this.byFile.set(file, this.read(dir, file));
    return this.byFile.get(file);
  }

  private read(dir: string, file: string): Ignore | undefined {
    if (!existsSync(file) || !lstatSync(file).isFile()) return undefined;
    const rules = ignore({ ignorecase: false, allowRelativePaths: true }).add(readFileSync(file, "utf8"));
    // The root was asked for by name, so it counts even where its repository ignores it.
    for (let above = this.root; above.length > dir.length; above = dirname(above))
      rules.add(`!/${this.within(dir, above).replace(/[\\*?[\]]/g, "\\$&")}/`);
    return rules;
  }
}

export function findRepository(dir: string): string | undefined {
  if (existsSync(join(dir, ".git"))) return dir;
  return dirname(dir) === dir ? undefined : findRepository(dirname(dir));
}
