import { posix } from "node:path";
import ignore, { type Ignore } from "ignore";
import { ShellyardError } from "./error.js";

const MAGIC = /[*?[\\]/;

/** A pattern for paths below a folder. One that matches a folder matches all that is in it. */
export class Glob {
  private readonly names: string[];
  private readonly rule: Ignore;

  /** One for each choice between braces. */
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
    const path = posix.normalize(pattern).replace(/\/$/, "");
    this.names = path === "." ? ["*"] : path.split("/");
    this.rule = ruleFor(this.names);
  }

  /** The longest path that holds every match: "" for the folder itself. */
  get base(): string {
    const firstMagic = this.names.findIndex((name) => MAGIC.test(name));
    return (firstMagic < 0 ? this.names : this.names.slice(0, firstMagic)).join("/");
  }

  matches(path: string): boolean {
    return this.rule.ignores(path);
  }

  mayMatchBelow(folder: string): boolean {
    const leading = this.names.slice(0, folder.split("/").length);
    const anyDepth = leading.indexOf("**");
    return anyDepth === 0 || ruleFor(anyDepth < 0 ? leading : leading.slice(0, anyDepth)).ignores(folder);
  }
}

/** With a leading slash, a line of .gitignore means what a glob does. */
const ruleFor = (names: string[]): Ignore =>
  ignore({ ignorecase: false, allowRelativePaths: true }).add(`/${names.join("/")}`);
