import { posix } from "node:path";
import { Minimatch } from "minimatch";
import { ShellyardError } from "../error.js";

/** As in .gitignore: `*` matches a leading dot, trailing spaces are dropped, and `!`, `#` and brackets such as `+(a)` are plain text. */
const SYNTAX = { dot: true, nobrace: true, nocomment: true, noext: true, nonegate: true };

const MAGIC = /[*?[\\]/;

/** A pattern for paths below a folder. One that matches a folder matches all that is in it. */
export class Glob {
  private readonly names: string[];
  private readonly matchers: Minimatch[];

  /** Returns one for each choice between braces. The library's own expansion would also take `{1..3}` for a range. */
  static parse(pattern: string): Glob[] {
    const [, before, choices, after] = /^(.*?)\{([^{}]*,[^{}]*)\}(.*)$/s.exec(pattern) ?? [];
    return choices?.split(",").flatMap((choice) => Glob.parse(before + choice + after)) ?? [new Glob(pattern)];
  }

  private constructor(pattern: string) {
    if (!pattern || pattern.startsWith("/") || pattern.split("/").includes(".."))
      throw new ShellyardError(
        `The pattern '${pattern}' must stay inside the folder. Write it like reports/*.xml, with no '..' or leading '/'.`,
        "invalid_pattern",
      );
    const path = posix
      .normalize(pattern)
      .replace(/(?<!\\) +$/, "")
      .replace(/\/$/, "");
    this.names = path === "." ? ["*"] : path.split("/");
    const itself = this.names.join("/");
    this.matchers = [itself, `${itself}/**`].map((text) => new Minimatch(text, SYNTAX));
  }

  /** The longest path that holds every match: "" for the folder itself. */
  get base(): string {
    const firstMagic = this.names.findIndex((name) => MAGIC.test(name));
    return (firstMagic < 0 ? this.names : this.names.slice(0, firstMagic)).join("/");
  }

  matches(path: string): boolean {
    return this.matchers.some((matcher) => matcher.match(path));
  }

  mayMatchBelow(folder: string): boolean {
    return this.matchers.some((matcher) => matcher.match(folder, true));
  }
}
