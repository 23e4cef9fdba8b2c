import type { Box } from "../../client/box.js";
import { type CommandLine, toExitStatus } from "../../client/exec.js";
import type { BoxProcess, ProcessResult } from "../../client/processes/box-process.js";
import { MAX_GRACE_MS } from "../../protocol/exec.js";
import { quote, toCommandLine } from "../../util/shell-quote.js";
import { onAbort } from "../../util/signals.js";
import type { RunFlags } from "./run-flags.js";

const DEFAULT_TIMEOUT_MS = 3_600_000;

/** A terminal closes when its first process ends, and that would hang up on those that are still writing their reports. */
function keepingTerminal(command: CommandLine): string {
  // Words that were quoted twice would match no pattern of the policy.
  const line = typeof command === "string" ? command : toCommandLine(command);
  return `trap 'sleep ${MAX_GRACE_MS / 1000}' TERM; (eval ${quote(line)})`;
}

/** Only a process can have a terminal, and the server gives a process no grace period, so it is timed here. */
export async function inTerminal(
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
