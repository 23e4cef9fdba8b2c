import { execFileSync } from "node:child_process";

/** The path of a program, which `scripts/tool` installs if it is missing. */
export const toolPath = (program, source, ...packages) =>
  execFileSync("scripts/tool", [program, source, ...packages], { encoding: "utf8" }).trim();
