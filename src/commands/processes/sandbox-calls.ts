import type { Caller } from "../../access/caller.js";
import { INPUT_WAIT_MS, type ProcessFailure, type ProcessStatus } from "../../channel/processes.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { SANDBOX } from "../../containers/sandbox-handle.js";
import { ApiError, errors } from "../../protocol/errors.js";
import { unixSeconds } from "../../protocol/ids.js";
import type { ContainerProcess } from "../../protocol/processes.js";
import { SupervisorError } from "../../sandbox/channel-errors.js";
import type { SandboxProcesses } from "../../sandbox/processes.js";

/** Who works on the processes of which container, and until when. */
export interface ProcessScope {
  caller: Caller;
  container: RunningContainer;
  signal: AbortSignal;
}

const FAILURES: Record<ProcessFailure, (id: string, caller: Caller) => ApiError> = {
  ENOPROCESS: (id) => errors.notFound("Process", id),
  ETOOMANY: (_, { settings }) =>
    new ApiError(
      409,
      "limit_exceeded",
      `The container has ${settings.max_background_processes} running processes, the limit that the setting max_background_processes controls. Delete one first.`,
    ),
  EENDED: (id) => errors.conflict("process_ended", `The process '${id}' has ended. Start another.`),
  ENOSTDIN: () =>
    errors.conflict("stdin_closed", "The process's stdin is closed. Start a process with 'stdin: true' or a 'pty'."),
  ENOTTY: () => errors.conflict("no_terminal", "The process has no terminal. Start one with 'pty'."),
  EBLOCKED: () =>
    errors.conflict(
      "input_blocked",
      `The process has not read its earlier input within ${INPUT_WAIT_MS / 1000} s, so none of this was written. Send it again later.`,
    ),
  EOTHERKEY: () =>
    new ApiError(
      403,
      "command_denied",
      "Another key started this process, and input to it would get around this key's policy. Start a process of your own.",
    ),
};

/** Does work on a sandbox's processes, and explains what the supervisor refused. `id` names the process in errors. */
export async function onProcesses<Result>(
  { caller, container, signal }: ProcessScope,
  id: string,
  work: (processes: SandboxProcesses) => Promise<Result>,
): Promise<Result> {
  try {
    return await container[SANDBOX].use(signal, (sandbox) => work(sandbox.processes));
  } catch (error) {
    if (!(error instanceof SupervisorError)) throw error;
    if (Object.hasOwn(FAILURES, error.code)) throw FAILURES[error.code as ProcessFailure](id, caller);
    throw errors.sandboxFailed(`${error.message}. Create a new container.`);
  }
}

export const toProcessObject = (container_id: string, status: ProcessStatus): ContainerProcess => ({
  id: status.id,
  object: "container.process",
  container_id,
  command: status.command,
  pid: status.pid,
  status: status.ending ? "ended" : "running",
  outcome: status.ending?.outcome ?? null,
  notes: status.ending?.notes ?? [],
  stdin: status.stdin,
  pty: status.pty,
  output_bytes: status.outputBytes,
  created_at: unixSeconds(status.startedAt),
});
