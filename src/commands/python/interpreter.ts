import type { CommandRequest } from "../../channel/messages.js";
import { WORK_DIR } from "../../containers/files/paths.js";
import { type CommandResult, noteLine } from "../../protocol/exec.js";
import type { Execution } from "../execution.js";
import { defaultOutputLength, defaultTimeoutMs } from "../limits.js";
import { commandId, type ShellHooks, sendCommand, useShell, wasKilled } from "../shell.js";
import type { Figure } from "./figures.js";
import { readFigures } from "./figures.js";
import { BACKSTOP_MS, COMMAND, NO_PYTHON, NOT_FOUND_EXIT_CODE, outcomeOfCode, toClientInput } from "./kernel-client.js";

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
  const stdin = toClientInput({ code, home: `/tmp/.shellyard-python-${container.id}`, limitMs, figures: folder });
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
  const ending = { outcome: outcomeOfCode(result.outcome), duration_ms: result.duration_ms };
  activity.emit("result", ending);
  log.result({ ...ending, stdout: logs, status: stop.aborted && wasKilled(result) ? "interrupted" : undefined });
  return { logs, figures: await readFigures(container, folder, signal) };
}

function formatLogs({ stdout, stderr, outcome }: CommandResult): string {
  const logs = stdout && stderr && !stdout.endsWith("\n") ? `${stdout}\n${stderr}` : stdout + stderr;
  const note =
    outcome.type === "timeout"
      ? ["The code timed out (command_timeout_ms). Its variables may be lost."]
      : outcome.exit_code === NOT_FOUND_EXIT_CODE
        ? [NO_PYTHON]
        : [];
  return logs + noteLine(logs, note);
}
