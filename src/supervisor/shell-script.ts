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

export function driver({ builtin: b }: Dialect, persistent: boolean): string {
  const begin = "exec <&1 >/dev/null; echo 1000 >/proc/self/oom_score_adj";
  const nextJob = `IFS= ${b} read -r __sy_job`;
  if (!persistent) {
    const redirect = `exec <"$__sy_in" >"$__sy_out" 2>"$__sy_err"`;
    return `${begin}; ${nextJob} || exit; . "$__sy_job"; ${redirect}; printf '\\0'; ${b} eval "$__sy_command"; ${b} exit\n`;
  }
  const run = `{ ${b} printf '\\0' >"$__sy_out"; ${b} eval "$__sy_command" >"$__sy_out" 2>"$__sy_err"; } <"$__sy_in"`;
  // The inner loop catches a stray `break` or `continue`. `set -e` ends with its command, or any later failure
  // would cost the whole shell.
  const report = `${b} printf '%s\\0%s\\0' "$?" "\${PWD-}" >&0; ${b} set +e; ${b} unset ${TAG_VARIABLE}; ${b} export -p >&0; ${b} printf '\\0' >&0`;
  return `${begin}; while ${nextJob}; do ${b} . "$__sy_job"; for __sy_once in 1; do ${run}; done; ${report}; done; ${b} exit\n`;
}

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
    `__sy_in=${quote(job.stdinPath)} __sy_out=${quote(job.stdoutPath)} __sy_err=${quote(job.stderrPath)}`,
    `__sy_command=${quote(inContext(b, job))}`,
    // After `set -a` a long command would be exported, and too big for any program to start.
    b === "builtin" ? "builtin export -n __sy_command __sy_job __sy_in __sy_out __sy_err __sy_once" : "",
  ].join("\n");
}

function inContext(builtin: string, { command, cwd, env }: Job): string {
  if (cwd === undefined && env === undefined) return command;
  const enter = cwd === undefined ? "" : `${builtin} cd -- ${quote(cwd)} && `;
  return `${enter}${assignments(env ?? {})} ${builtin} eval ${quote(command)}`;
}

const assignments = (env: Record<string, string>): string =>
  Object.entries(env)
    .map(([name, value]) => `${name}=${quote(value)}`)
    .join(" ");

export const enterScript = (dir: string, env: Record<string, string>): string =>
  `cd -- ${quote(dir)}\n${Object.keys(env).length > 0 ? `export ${assignments(env)}` : ""}\n`;
