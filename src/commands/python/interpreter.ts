import { readFileSync } from "node:fs";
import type { CommandRequest, Outcome } from "../../channel/messages.js";
import { WORK_DIR } from "../../containers/files/paths.js";
import { type CommandResult, noteLine } from "../../protocol/exec.js";
import { packagePath } from "../../util/package-path.js";
import type { Execution } from "../execution.js";
import { defaultOutputLength, defaultTimeoutMs } from "../limits.js";
import { commandId, type ShellHooks, sendCommand, useShell, wasKilled } from "../shell.js";
import type { Figure } from "./figures.js";
import { MAX_FIGURES, readFigures } from "./figures.js";

/**
 * Python that keeps its state. A kernel stays in the sandbox as a background process, and each call is an ordinary
 * command that talks to it, so it is run once, capped and cancelled like any other.
 */

const source = (name: string): string => readFileSync(packagePath(`dist/commands/python/${name}`), "utf8");
const CLIENT = source("client.py");
const SOURCES = Object.fromEntries(
  ["kernel.py", "shellyard_display.py", "shellyard_figures.py", "shellyard_streams.py"].map((name) => [
    name,
    source(name),
  ]),
);

/** `-I` keeps a file such as /mnt/data/json.py from standing in for the standard library. */
const COMMAND = `python3 -I -S -c 'import json, sys; request = json.load(sys.stdin.buffer); exec(request["client"])'`;

/** How long interrupted code has to stop before its kernel is killed. */
const GRACE_MS = 3000;
/**
 * `client.py` enforces the timeout, because it can interrupt code without killing the kernel. The command's own timeout
 * comes this much later.
 */
const BACKSTOP_MS = 20_000;
const NOT_FOUND_EXIT_CODE = 127;
/** `client.py` exits with this after it has interrupted the code. */
const TIMEOUT_EXIT_CODE = 124;

export interface PythonResult {
  logs: string;
  figures: Figure[];
}

export async function runPython(
  execution: Execution<"python">,
  { onStart, onPicture }: Pick<ShellHooks, "onStart" | "onPicture">,
): Promise<PythonResult> {
  const { caller, container, request, variables, signal, stop, log, activity } = execution;
  const {
    callId,
    program: { code },
  } = request;
  const limitMs = defaultTimeoutMs(caller.settings);
  const folder = `${WORK_DIR}/.figures/${callId}`;
  const grace = GRACE_MS / 1000;
  const stdin = JSON.stringify({
    client: CLIENT,
    sources: SOURCES,
    home: `/tmp/.shellyard-python-${container.id}`,
    seconds: limitMs / 1000,
    grace,
    // A kernel that a released server started may still be running, so these keys cannot be renamed.
    cell: { code, grace, figures: folder, most_figures: MAX_FIGURES },
  });
  const command: CommandRequest = {
    ...variables,
    command: COMMAND,
    stdin,
    persistent: false,
    timeoutMs: limitMs + BACKSTOP_MS,
    maxOutputLength: defaultOutputLength(caller.settings),
  };

  const result = await useShell(container, true, execution, async (sandbox) => {
    onStart?.();
    const finished = await sendCommand(execution, sandbox, 0, command, { onPicture });
    sandbox.acknowledge([commandId(request, 0)]);
    return finished;
  });
  signal.throwIfAborted();

  const logs = formatLogs(result).replace(/\n$/, "");
  const ending = { outcome: outcomeOfCode(result), duration_ms: result.duration_ms };
  activity.emit("result", ending);
  log.result({ ...ending, stdout: logs, status: stop.aborted && wasKilled(result) ? "interrupted" : undefined });
  return { logs, figures: await readFigures(container, folder, signal) };
}

const outcomeOfCode = ({ outcome }: CommandResult): Outcome =>
  outcome.type === "exit" && outcome.exit_code === TIMEOUT_EXIT_CODE ? { type: "timeout" } : outcome;

function formatLogs({ stdout, stderr, outcome }: CommandResult): string {
  const logs = stdout && stderr && !stdout.endsWith("\n") ? `${stdout}\n${stderr}` : stdout + stderr;
  const note =
    outcome.type === "timeout"
      ? ["The code timed out (command_timeout_ms). Its variables may be lost."]
      : outcome.exit_code === NOT_FOUND_EXIT_CODE
        ? ["This container's image has no python3. Use one that has, such as shellyard/data."]
        : [];
  return logs + noteLine(logs, note);
}
