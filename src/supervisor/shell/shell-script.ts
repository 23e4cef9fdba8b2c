import { isShellName } from "../../channel/messages.js";
import { quote } from "../../util/shell-quote.js";

/**
 * The scripts that shells are given. A shell runs a one-line driver, so that error messages count lines from the start
 * of the command. The driver moves the supervisor's socket to descriptor 0, where each command's own stdin hides it. It
 * reads a line from that socket for each job, and reports there. It sets each of its variables again before use, so a
 * command that changes one does no harm, and one that makes it read-only only ends the shell.
 */

export const TAG_VARIABLE = "SHELLYARD_COMMAND";

export const MAX_REPORT_BYTES = 16 << 20;

export interface Dialect {
  /** Calls a builtin even if the user has defined a function of its name. */
  builtin: "builtin" | "command";
  /** Set for a persistent shell, which prints its exported variables there after each job. */
  exportsPath: string | undefined;
  /** Begins each report. A command can write to the socket too, and what it writes lacks this. */
  mark: string;
  /** With the shell's pid, the file of each job. A shell reads its socket byte by byte, so nothing long goes that way. */
  jobFilePrefix: string;
}

export function driver(dialect: Dialect, workDir: string): string {
  const begin = ["exec <&1 >/dev/null", "echo 1000 >/proc/self/oom_score_adj"];
  return `${[...begin, ...(dialect.exportsPath ? loop(dialect, dialect.exportsPath) : once(dialect, workDir))].join("; ")}\n`;
}

const VARIABLES = "__sy_job __sy_in __sy_out __sy_err";
const REDIRECT = '<"$__sy_in" >"$__sy_out" 2>"$__sy_err"';

const nextJob = (b: string, prefix: string): string => `${b} read -r ${VARIABLES} && ${b} . ${quote(prefix)}"$$"`;

const once = ({ builtin: b, jobFilePrefix }: Dialect, workDir: string): string[] => [
  `${nextJob(b, jobFilePrefix)} || exit`,
  `exec ${REDIRECT}`,
  enter(workDir),
  `${b} eval "$__sy_job"`,
  `{ __sy_status=$?; ${b} set +x; } 2>/dev/null`,
  `${b} exit "$__sy_status"`,
];

const loop = ({ builtin: b, mark, jobFilePrefix }: Dialect, exportsPath: string): string[] => [
  // The report is part of the condition, so that a stray `continue` cannot skip it.
  `while ${b} printf '${mark}:ended\\0%s\\0%s\\0' "$?" "\${PWD-}" >&0`,
  // `set -e` ends with its command, or any later failure would cost the whole shell.
  `${b} set +e`,
  `${b} unset ${TAG_VARIABLE}`,
  // Each is redirected by itself, or a DEBUG trap would print there too. After `ulimit -n 4` the pipe cannot be opened.
  `${b} printf '${mark}:exports\\0' >${quote(exportsPath)} && ${b} export -p >${quote(exportsPath)} || ${b} export -p >&0`,
  `${b} printf '\\0' >&0`,
  nextJob(b, jobFilePrefix),
  // The inner loop catches a stray `break`. After `set -a` it exports its variable, so that must be a short one.
  `do for __sy_in in "$__sy_in"; do ${b} eval "$__sy_job" ${REDIRECT}; done`,
  `done; ${b} exit`,
];

export interface Job {
  command: string;
  cwd?: string | undefined;
  env?: Record<string, string> | undefined;
  /** Inherited by every process of the command. See `process-tree.ts`. */
  tag: number;
  /** The largest file that the command may write. It is set only once the disk limit has been hit. */
  fileBlocks?: number | "unlimited" | undefined;
  stdinPath: string;
  stdoutPath: string;
  stderrPath: string;
}

/** Sourced by the driver. It leaves the command in `__sy_job`. */
export function jobScript(dialect: Dialect, job: Job): string {
  const { builtin: b, mark } = dialect;
  const text = inContext(dialect, job);
  return [
    // After `ulimit -n 4` a shell cannot redirect a command's streams. It ends before the job, which a new shell then runs.
    dialect.exportsPath ? `{ ${b} :; } </dev/null >/dev/null 2>/dev/null || ${b} exit` : "",
    // The limit on file locks, which Linux no longer uses. Shells differ on its letter.
    `${b} ulimit -S -x ${job.tag} || ${b} ulimit -S -w ${job.tag}`,
    job.fileBlocks === undefined ? "" : `${b} ulimit -S -f ${job.fileBlocks}`,
    `${b} export ${TAG_VARIABLE}=${job.tag}`,
    assignments({ __sy_in: job.stdinPath, __sy_out: job.stdoutPath, __sy_err: job.stderrPath }),
    // After `set -a` a long command would be exported, and too big for any program to start. Only bash can unexport.
    b === "builtin"
      ? `__sy_job=${forEval(text)}\nbuiltin export -n ${VARIABLES}`
      : `__sy_job=${forEval(`{ command unset ${VARIABLES}; } 2>/dev/null; ${text}`)}`,
    `${b} printf '${mark}:started\\0' >&0`,
  ].join("\n");
}

/** The space keeps `eval` from reading the text as an option. */
const forEval = (text: string): string => doubleQuote(` ${text}`);

/** Single quotes would split a text at each quote of its own, and bash joins such pieces in quadratic time. */
const doubleQuote = (text: string): string => `"${text.replace(/[\\"$`]/g, "\\$&")}"`;

function inContext(dialect: Dialect, { command, cwd, env }: Job): string {
  if (cwd === undefined && env === undefined) return command;
  const { builtin } = dialect;
  const moveIn = cwd === undefined ? "" : `${builtin} ${enter(cwd)} && `;
  // Bash does not export variables that are set in front of `builtin`.
  return `${moveIn}${assignments(env ?? {})} ${builtin === "builtin" ? "" : builtin} eval ${forEval(command)}`;
}

const assignments = (env: Record<string, string>): string =>
  Object.entries(env)
    .filter(([name]) => isShellName(name))
    .map(([name, value]) => `${name}=${doubleQuote(value)}`)
    .join(" ");

export const enter = (dir: string): string => `cd -- ${quote(dir)}`;

/** Takes a shell from one set of the container's variables to another. */
export function exportChanges(env: Record<string, string>, before: Record<string, string> = {}): string {
  const changed = assignments(
    Object.fromEntries(Object.entries(env).filter(([name, value]) => before[name] !== value)),
  );
  const removed = Object.keys(before).filter((name) => isShellName(name) && !(name in env));
  return [changed && `export ${changed}\n`, removed.length > 0 && `unset ${removed.join(" ")}\n`]
    .filter(Boolean)
    .join("");
}
