import { quote } from "../protocol/shell-quote.js";

/**
 * The text that shells are given. A shell runs a one-line driver, so that errors count lines from the command's first.
 * The driver moves the supervisor's socket to descriptor 0, where each command's redirection hides it. From there it
 * reads the name of a job file, and it prints a NUL on the command's stdout just before it starts the command.
 */

export const TAG_VARIABLE = "SHELLYARD_COMMAND";

export interface Dialect {
  /** Calls a builtin even if the user has defined a function of its name. */
  builtin: "builtin" | "command";
}

export function driver(dialect: Dialect, persistent: boolean, workDir: string): string {
  const begin = ["exec <&1 >/dev/null", "echo 1000 >/proc/self/oom_score_adj"];
  return `${[...begin, ...(persistent ? loop(dialect) : once(dialect, workDir))].join("; ")}\n`;
}

// The space before the command keeps `eval` from reading it as an option.
const once = ({ builtin: b }: Dialect, workDir: string): string[] => [
  "IFS= read -r __sy_job || exit",
  '. "$__sy_job"',
  'exec <"$__sy_in" >"$__sy_out" 2>"$__sy_err"',
  "printf '\\0'",
  enter(workDir),
  `${b} eval " $__sy_command"`,
  `{ __sy_status=$?; ${b} set +x; } 2>/dev/null`,
  `${b} exit "$__sy_status"`,
];

const loop = ({ builtin: b }: Dialect): string[] => [
  // The report is part of the condition, so that a stray `continue` cannot skip it.
  `while ${b} printf '%s\\0%s\\0%s\\0' "\${__sy_tag-}" "$?" "\${PWD-}" >&0`,
  // `set -e` ends with its command, or any later failure would cost the whole shell.
  `${b} set +e`,
  `${b} unset ${TAG_VARIABLE}`,
  `${b} export -p >&0`,
  `${b} printf '\\0' >&0`,
  `IFS= ${b} read -r __sy_job`,
  `do ${b} . "$__sy_job"`,
  // The inner loop catches a stray `break`.
  `for __sy_once in 1; do { ${b} printf '\\0' >"$__sy_out"`,
  `${b} eval " $__sy_command" >"$__sy_out" 2>"$__sy_err"`,
  '} <"$__sy_in"; done',
  `done; ${b} exit`,
];

export interface Job {
  command: string;
  cwd?: string | undefined;
  env?: Record<string, string> | undefined;
  /** Inherited by every process of the command. See `processes.ts`. */
  tag: number;
  stdinPath: string;
  stdoutPath: string;
  stderrPath: string;
}

export function jobScript({ builtin: b }: Dialect, job: Job): string {
  return [
    // The limit on file locks, which Linux no longer uses. Shells differ on its letter.
    `${b} ulimit -S -x ${job.tag} || ${b} ulimit -S -w ${job.tag}`,
    `${b} export ${TAG_VARIABLE}=${job.tag}`,
    `__sy_tag=${job.tag} __sy_in=${quote(job.stdinPath)} __sy_out=${quote(job.stdoutPath)} __sy_err=${quote(job.stderrPath)}`,
    `__sy_command=${quote(inContext(b, job))}`,
    // After `set -a` a long command would be exported, and too big for any program to start.
    b === "builtin" ? "builtin export -n __sy_command __sy_job __sy_in __sy_out __sy_err __sy_once __sy_tag" : "",
  ].join("\n");
}

function inContext(builtin: string, { command, cwd, env }: Job): string {
  if (cwd === undefined && env === undefined) return command;
  const moveIn = cwd === undefined ? "" : `${builtin} cd -- ${quote(cwd)} && `;
  // Bash does not export variables that are set in front of `builtin`.
  return `${moveIn}${assignments(env ?? {})} ${builtin === "builtin" ? "" : builtin} eval ${quote(` ${command}`)}`;
}

const assignments = (env: Record<string, string>): string =>
  Object.entries(env)
    .map(([name, value]) => `${name}=${quote(value)}`)
    .join(" ");

export const enter = (dir: string): string => `cd -- ${quote(dir)}`;

export const exportAll = (env: Record<string, string>): string =>
  Object.keys(env).length > 0 ? `export ${assignments(env)}\n` : "";
