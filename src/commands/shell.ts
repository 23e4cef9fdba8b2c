import { isDeepStrictEqual } from "node:util";
import type { Reservation } from "../access/memory-budget.js";
import type { Account, CommandRequest, RawCommandRequest, StreamName } from "../channel/messages.js";
import { isShellName, UNKNOWN_OUTCOME } from "../channel/messages.js";
import type { RunningContainer } from "../containers/running-container.js";
import { SANDBOX } from "../containers/sandbox-handle.js";
import { findAccount } from "../containers/user.js";
import type { CommandResult, ExecRequest } from "../protocol/exec.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import type { Execution } from "./execution.js";
import { defaultOutputLength, defaultTimeoutMs } from "./limits.js";
import type { ProgramRequest } from "./request.js";
import { explainResult } from "./result-notes.js";
import { showToWatchers } from "./watched-output.js";

/** Time for the supervisor to kill a command and report, beyond the command's timeout. */
const REPORTING_GRACE_MS = 120_000;

/** A call's result is one JSON text. After this many full outputs, its other commands get the default cap. */
const FULL_OUTPUTS_PER_CALL = 3;

export interface ShellHooks {
  /** Is charged for the output. What it has no room for is dropped, with a note. */
  memory?: Reservation | undefined;
  /** Called before each command. */
  onStart?(): void;
  onOutput?(index: number, stream: StreamName, text: string): void;
  onResult?(index: number, result: CommandResult): Promise<void>;
  /** Is given what `view_image` has attached. These bytes may be anything. */
  onPicture?: ((picture: Buffer) => void) | undefined;
  /** Stores the results, which the sandbox keeps until this has resolved. */
  commit?(results: CommandResult[]): Promise<void>;
}

/**
 * Runs a call's commands in order. A call that is killed gives the results so far. One that is stopped has a result for
 * each command, since the supervisor answers that the rest were cancelled before they started.
 */
export function runShell(execution: Execution<"shell">, hooks: ShellHooks): Promise<CommandResult[]> {
  const { caller, container, request, signal, stop, log, activity } = execution;
  const { commands, stdin, max_output_length } = request.program;
  const { settings } = caller;
  const context = { ...commandContext(execution, request.program), stdin: stdin ?? undefined };
  const cap = max_output_length ?? defaultOutputLength(settings);

  return useShell(container, context.persistent, execution, async (sandbox) => {
    const account = await accountFor(execution, sandbox);
    const results: CommandResult[] = [];
    let budget = FULL_OUTPUTS_PER_CALL * settings.max_output_length;
    for (const [index, command] of commands.entries()) {
      if (signal.aborted) break;
      const statusIfKilled = stop.aborted ? "not_run" : "interrupted";
      hooks.onStart?.();
      const maxOutputLength = Math.min(cap, Math.max(budget, settings.output_length));
      const result = await sendCommand(
        execution,
        sandbox,
        index,
        { ...context, account, command, maxOutputLength },
        hooks,
      );
      budget -= result.stdout.length + result.stderr.length;
      results.push(result);
      activity.emit("result", result);
      log.result({ ...result, status: stop.aborted && wasKilled(result) ? statusIfKilled : undefined });
      await hooks.onResult?.(index, result);
    }
    await hooks.commit?.(results);
    sandbox.acknowledge(results.map((_, index) => commandId(request, index)));
    return results;
  });
}

export const wasKilled = ({ outcome }: CommandResult): boolean => isDeepStrictEqual(outcome, UNKNOWN_OUTCOME);

/** Has the supervisor run one command of a call, and resolves with its result. */
export async function sendCommand(
  execution: Execution<"shell"> | Execution<"python">,
  sandbox: Sandbox,
  index: number,
  command: CommandRequest,
  { onOutput, onPicture, memory }: Pick<ShellHooks, "onOutput" | "onPicture" | "memory">,
): Promise<CommandResult> {
  const { request, stop, stamp, log } = execution;
  const pictures: string[] = [];
  const id = commandId(request, index);
  const show = showToWatchers(execution, index, command.maxOutputLength, (stream) => sandbox.readTail(id, stream));
  log.markStarted();
  const result = await sandbox.run(id, stamp({ ...command, wantsPictures: onPicture && true }), {
    signal: stop,
    hasRoom: (bytes) => memory?.tryAdd(bytes) ?? true,
    replyTimeoutMs: command.timeoutMs + REPORTING_GRACE_MS,
    onOutput(stream, text) {
      onOutput?.(index, stream, text);
      show(stream, text);
    },
    explain: (output) => explainResult(execution, command, output),
    onPictures: (names) => pictures.push(...names),
  });
  // A picture that cannot be read is no reason to lose the result. It is passed on as an empty one.
  for (const name of pictures) onPicture?.(await sandbox.takePicture(name).catch(() => Buffer.alloc(0)));
  return result;
}

export const commandId = ({ callId }: ProgramRequest, index: number): string => `${callId}-${index}`;

/** Returns the fields of a supervisor's request that say where and how a command runs. */
export const commandContext = (
  { caller, container, variables }: Execution<"shell"> | Execution<"raw">,
  { timeout_ms, grace_ms, cwd, env, user }: Pick<ExecRequest, "timeout_ms" | "grace_ms" | "cwd" | "env" | "user">,
): Omit<RawCommandRequest, "command"> => ({
  ...variables,
  // The persistent shell can neither change its user nor set a variable with a dot in its name.
  persistent: container.config.shellMode === "persistent" && !user && Object.keys(env ?? {}).every(isShellName),
  graceMs: grace_ms ?? undefined,
  timeoutMs: timeout_ms ?? defaultTimeoutMs(caller.settings),
  cwd: cwd ?? undefined,
  env: env ?? undefined,
});

export const accountFor = (
  { caller, container, request }: Execution<"shell"> | Execution<"raw"> | Execution<"process"> | Execution<"cell">,
  sandbox: Sandbox,
): Promise<Account | undefined> => findAccount(sandbox, request.program.user, container.config.spec, caller.settings);

/**
 * Does some work in the sandbox. If `isExclusive`, it first waits for the container's earlier exclusive work. A call that is
 * stopped meanwhile waits no longer, since all that is left of its work is to report that nothing ran.
 */
export const useShell = <Result>(
  container: RunningContainer,
  isExclusive: boolean,
  { signal, stop }: Pick<Execution<"shell">, "signal" | "stop">,
  work: (sandbox: Sandbox) => Promise<Result>,
): Promise<Result> =>
  container[SANDBOX].use(signal, (sandbox) => {
    if (!isExclusive) return work(sandbox);
    return container.shellMutex
      .run(() => work(sandbox), stop)
      .catch((error) => (error === stop.reason && !signal.aborted ? work(sandbox) : Promise.reject(error)));
  });
