import type { Box } from "../../client/box.js";
import { type CommandLine, toExitStatus, writeTo } from "../../client/exec.js";
import type { BoxProcess, ProcessResult } from "../../client/processes/box-process.js";
import { MAX_GRACE_MS } from "../../protocol/exec.js";
import { quote, toCommandLine } from "../../util/shell-quote.js";
import { onAbort } from "../../util/signals.js";
import { say } from "../print.js";
import { OWN_FAILURE } from "./exit-codes.js";
import { FROM_IMAGE, type RunFlags } from "./run-flags.js";
import type { Workspace } from "./workspace.js";

export interface Ending extends ProcessResult {
  /** The end of what the command printed. */
  lastOutput: string;
}

const KEPT_BYTES = 8192;
const DEFAULT_TIMEOUT_MS = 3_600_000;
const SHELL = /^(\S*\/)?(ba|a|da|z|fi)?sh$/;

/** Passes output on to this process's own streams, and keeps the end of each. */
class OutputEnds {
  private readonly ends = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };

  passOn(stream: "stdout" | "stderr"): (bytes: Buffer) => unknown {
    return (bytes) => {
      this.ends[stream] = Buffer.concat([this.ends[stream], bytes.subarray(-KEPT_BYTES)]).subarray(-KEPT_BYTES);
      return writeTo(process[stream], bytes);
    };
  }

  toString(): string {
    return `${this.ends.stdout}\n${this.ends.stderr}`;
  }
}

/** Runs the user's command. After an abort it still has its grace period, and then this rejects. */
export async function execute(
  { box, cwd }: Workspace,
  words: string[],
  flags: RunFlags,
  signal: AbortSignal,
): Promise<Ending> {
  const command = await toCommand(box, words, flags, signal);
  if (flags.tty) return { ...(await inTerminal(box, command, cwd, flags, signal)), lastOutput: "" };
  if (process.stdin.isTTY && SHELL.test(words.join(" ")))
    say(`${words[0]} gets no input from a terminal, and ends at once. Give -t to type into it.`);

  const output = new OutputEnds();
  const result = await box.exec(command, {
    stdin: flags.stdin && !process.stdin.isTTY ? process.stdin : undefined,
    stdout: output.passOn("stdout"),
    stderr: output.passOn("stderr"),
    timeoutMs: flags.timeout,
    graceMs: flags.grace,
    cwd,
    signal,
  });
  return { ...result, lastOutput: output.toString() };
}

/** Resolves with an ending if one fails. Their output goes to stderr, so that stdout stays the command's alone. */
export async function runSetup(
  { box, cwd }: Workspace,
  { setup = [] }: RunFlags,
  signal: AbortSignal,
): Promise<Ending | undefined> {
  for (const command of setup) {
    const output = new OutputEnds();
    const sink = output.passOn("stderr");
    const result = await box.exec(command, { user: "root", cwd, stdout: sink, stderr: sink, signal });
    if (result.exitCode === 0) continue;
    const notes = [...result.notes, `--setup '${command}' exited with ${result.exitCode}, so the command was not run.`];
    return { exitCode: OWN_FAILURE, timedOut: false, notes, lastOutput: output.toString() };
  }
  return undefined;
}

async function toCommand(
  box: Box,
  words: string[],
  { entrypoint }: RunFlags,
  signal: AbortSignal,
): Promise<CommandLine> {
  if (!entrypoint) return words.length === 1 ? words.join("") : words;
  if (entrypoint !== FROM_IMAGE) return [entrypoint, ...words];
  const image = await box.imageConfig({ signal });
  const command = [...image.entrypoint, ...(words.length > 0 ? words : image.cmd)];
  if (command.length === 0) throw new Error("The image has no ENTRYPOINT and no CMD. Give a command.");
  return command;
}

/** A terminal closes when its first process ends, and that would hang up on those that are still writing their reports. */
const keepingTerminal = (command: CommandLine): string =>
  `trap 'sleep ${MAX_GRACE_MS / 1000}' TERM; (eval ${quote(typeof command === "string" ? command : toCommandLine(command))})`;

/** Only a process can have a terminal, and the server gives a process no grace period, so it is timed here. */
async function inTerminal(
  box: Box,
  command: CommandLine,
  cwd: string,
  flags: RunFlags,
  signal: AbortSignal,
): Promise<ProcessResult> {
  const { stdin, stdout, stderr } = process;
  const [timeout, kill] = [AbortSignal.timeout(flags.timeout ?? DEFAULT_TIMEOUT_MS), new AbortController()];
  let started: BoxProcess | undefined;
  const stop = () => {
    started?.signal("SIGTERM").catch(() => {});
    setTimeout(() => kill.abort(), started ? flags.grace : 0).unref();
  };
  const unlinks = [onAbort(signal, stop), onAbort(timeout, stop)];
  try {
    const result = await box.interact(keepingTerminal(command), {
      ...{ cwd, stdout, stderr, tty: true, signal: kill.signal },
      stdin: flags.stdin ? stdin : undefined,
      onStart: (process) => (started = process),
    });
    if (!signal.aborted && !timeout.aborted) return result;
  } catch (error) {
    if (!kill.signal.aborted) throw error;
  } finally {
    for (const unlink of unlinks) unlink();
  }
  signal.throwIfAborted();
  return { ...toExitStatus({ type: "timeout" }), notes: [] };
}
