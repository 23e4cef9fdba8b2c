import type { Box } from "../../client/box.js";
import { type CommandLine, writeTo } from "../../client/exec.js";
import type { ProcessResult } from "../../client/processes/box-process.js";
import { OWN_FAILURE } from "../exit-codes.js";
import { say } from "../print.js";
import { inTerminal } from "./in-terminal.js";
import { FROM_IMAGE, type RunFlags } from "./run-flags.js";
import type { Workspace } from "./workspace.js";

export interface Ending extends ProcessResult {
  /** The end of what the command printed. */
  lastOutput: string;
}

const KEPT_BYTES = 8192;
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
