import { Command } from "commander";
import type { CommandLine } from "../../client/exec.js";
import type { BoxProcess } from "../../client/processes/box-process.js";
import { sizeOf } from "../../client/processes/local-terminal.js";
import { INTERACTIVE_SHELL } from "../../protocol/attachment.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { withConnectionFlags } from "../connect.js";
import { killedBy, OWN_FAILURE } from "../exit-codes.js";
import { parseDuration, parseVariable, repeated } from "../flag-values.js";
import type { ConnectionFlags } from "../given-url.js";
import { say } from "../print.js";
import { CONTAINER_HELP, openBox } from "./open-box.js";

interface Flags extends ConnectionFlags {
  interactive?: boolean;
  tty?: boolean;
  detach?: boolean;
  env?: [string, string][];
  user?: string;
  workdir?: string;
  timeout?: number;
}

const withProcessFlags = (command: Command): Command =>
  withConnectionFlags(command)
    .argument("<container>", CONTAINER_HELP)
    .option("-e, --env <name[=value]>", "set a variable, or pass one on; repeatable", repeated(parseVariable))
    .option("-u, --user <user>", "a user of the image, such as root (default: the container's)")
    .option("-w, --workdir <dir>", "the directory to start in (default: /mnt/data)")
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : OWN_FAILURE));

export const execCommand = (): Command =>
  withProcessFlags(new Command("exec"))
    .argument("<command...>", "a program and its arguments, or one line for the shell")
    .passThroughOptions()
    .option("-i, --interactive", "give it this command's stdin")
    .option("-t, --tty", "give it a terminal")
    .option("-d, --detach", "leave it running, and print its id")
    .option("--timeout <time>", "such as 90s or 10m (default: none)", parseDuration)
    .action(async (container: string, given: string[], flags: Flags, command: Command) => {
      // kubectl's users put this before the command.
      const words = given[0] === "--" ? given.slice(1) : given;
      if (words.length === 0) command.error("error: missing required argument 'command'");
      if (words[0]?.startsWith("-")) command.error(`error: put '${words[0]}' before the container`);
      process.exitCode = await exec(container, words.length === 1 ? words.join("") : words, flags);
    });

export const shellCommand = (): Command =>
  withProcessFlags(new Command("shell")).action(async (container: string, flags: Flags) => {
    const tty = Boolean(process.stdin.isTTY);
    process.exitCode = await exec(container, INTERACTIVE_SHELL, { ...flags, interactive: true, tty });
  });

/** Returns the exit code. */
async function exec(container: string, command: CommandLine, flags: Flags): Promise<number> {
  const { interactive, tty, user, workdir: cwd, timeout: timeoutMs } = flags;
  const { stdin, stdout, stderr } = process;
  const { signal, onStart } = passOnSignals();
  const options = { cwd, user, timeoutMs, signal, env: flags.env && Object.fromEntries(flags.env) };
  for (const output of [stdout, stderr]) output.on("error", () => {});

  try {
    const box = await openBox(flags, container);
    if (flags.detach) {
      const started = await box.spawn(command, {
        ...options,
        stdin: interactive,
        pty: tty ? sizeOf(stdout) : undefined,
      });
      console.log(started.id);
      return 0;
    }
    let dropped = 0;
    const { exitCode, timedOut, notes } = await box.interact(command, {
      ...options,
      tty,
      stdin: interactive ? stdin : undefined,
      stdout,
      stderr,
      onStart,
      onDropped: (bytes) => (dropped += bytes),
      onDisconnected: () => say("The connection was lost. Trying again for a minute."),
    });
    for (const note of notes) say(note);
    if (timedOut) say("The command timed out. --timeout gives it longer.");
    if (dropped > 0) say(`${dropped} bytes of output were lost while the connection was down.`);
    return exitCode < 0 || (dropped > 0 && !tty) ? OWN_FAILURE : exitCode;
  } catch (error) {
    if (signal.aborted) return killedBy(signal.reason);
    if (codeOf(error) === "EPIPE") return killedBy("SIGPIPE");
    say(messageOf(error));
    return OWN_FAILURE;
  }
}

/** The first Ctrl-C goes to the command, which can clean up. A second one, or any other signal, kills it. */
function passOnSignals(): { signal: AbortSignal; onStart(started: BoxProcess): void } {
  const interruption = new AbortController();
  let uninterrupted: BoxProcess | undefined;
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    process.on(name, () => {
      if (interruption.signal.aborted) process.exit(killedBy(name));
      if (name !== "SIGINT" || !uninterrupted) return interruption.abort(name);
      uninterrupted.signal(name).catch(() => interruption.abort(name));
      uninterrupted = undefined;
    });
  }
  return {
    signal: interruption.signal,
    onStart(started) {
      uninterrupted = started;
    },
  };
}
