import type { SupervisorConfig } from "../../channel/messages.js";
import type { ProcessRequest, TerminalSize } from "../../channel/processes.js";
import { quote, quoteAll } from "../../util/shell-quote.js";
import { findShell } from "../shell/shell.js";
import { toolCommand } from "../user.js";

/**
 * A process begins as an ordinary command, whose shell then replaces itself with `sh -c`. That one does the same for a
 * single program, so signals reach the program with no shell in between to die of them first.
 */

/** The text travels in a variable, so that it needs no quoting and `pkill -f` does not find it in `script`'s arguments. */
const TEXT = "SHELLYARD_PROGRAM";
const USERS_SHELL = "SHELLYARD_USERS_SHELL";
const MARK = "shellyard-process-started";
const REPORT = new RegExp(`${MARK} (\\d+) (\\d+) (\\S*)\\n`);

/** Returns the command that becomes the process, and the variables that it needs. */
export function launchScript(config: SupervisorConfig, { command, pty, sessionEnv, ...request }: ProcessRequest) {
  // It comes after the caller's variables, or one of those could replace the text that the policy has seen.
  const givenPath = request.env?.PATH ?? sessionEnv.PATH;
  const setPath = givenPath === undefined ? restorePath(config.env.PATH ?? "") : `PATH=${quote(givenPath)}; `;
  const env = { ...request.env, [TEXT]: request.isLogin ? setPath + command : command };
  const shell = quote(findShell(config));
  const tool = (name: string) => quoteAll(toolCommand(config, name));
  const become = (device: string) =>
    `set -- "$${TEXT}"; unset ${TEXT}; echo "${MARK} $$ $PPID ${device}" >&3; exec ${shell} ${request.isLogin ? "-l " : ""}-c "$1" 3>&-`;
  if (!pty) return { command: `exec 3>&2; ${become("")}`, env };

  const inTerminal = [
    `SHELL=$${USERS_SHELL}; unset ${USERS_SHELL}`,
    `${tool("stty")} iutf8 ${sizeArguments(pty).join(" ")}`,
    become(`$(${tool("tty")})`),
  ].join("; ");
  return {
    // `script` makes the terminal, and starts the shell that SHELL names.
    command: `export ${USERS_SHELL}="\${SHELL:-${findShell(config)}}" SHELL=${shell}; exec ${tool("script")} -qefc ${quote(inTerminal)} /dev/null 3>&2`,
    sessionEnv: { TERM: "xterm-256color", ...sessionEnv },
    env,
  };
}

/** A login shell resets PATH to the system's folders. This puts the image's others back in front. */
function restorePath(path: string): string {
  const others = path.split(":").filter((folder) => !/^(\/usr(\/local)?)?\/s?bin$|^\/\.shellyard\/|^$/.test(folder));
  return `PATH=${[...others.map(quote), '"$HOME/.local/bin:$PATH"'].join(":")}; `;
}

export const sizeArguments = ({ cols, rows }: TerminalSize): string[] => ["cols", `${cols}`, "rows", `${rows}`];

export interface Report {
  pid: number;
  /** For a process with a terminal: its device, and the `script` that holds it. */
  terminal: { device: string; holderPid: number } | undefined;
}

/** Finds the line on stderr with which the script reports its start. `rest` is the output without it. */
export function findReport(stderr: Buffer): { report: Report; rest: Buffer } | undefined {
  const text = stderr.toString("latin1");
  const [line, pid, parent, device] = REPORT.exec(text) ?? [];
  if (!line) return undefined;
  const terminal = device ? { device, holderPid: Number(parent) } : undefined;
  return { report: { pid: Number(pid), terminal }, rest: Buffer.from(text.replace(line, ""), "latin1") };
}
