import type { RunningContainer } from "../containers/running-container.js";
import type { RawExecRequest, RawExecResult } from "../protocol/exec.js";
import type { RawStreams } from "../sandbox/raw-command.js";
import type { Settings } from "../settings/schema.js";
import { containerVariables, defaultTimeoutMs } from "./shell.js";

export type RawOptions = RawStreams & { onStart(): void };

/** Runs one command whose input and output are streams, in the container's shell mode. */
export function rawExec(
  container: RunningContainer,
  { command, timeout_ms, cwd, env }: RawExecRequest,
  settings: Settings,
  options: RawOptions,
): Promise<RawExecResult> {
  const { signal } = options;
  const request = {
    ...containerVariables(container.config),
    command,
    persistent: container.config.shellMode === "persistent",
    timeoutMs: timeout_ms ?? defaultTimeoutMs(settings),
    cwd: cwd ?? undefined,
    env: env ?? undefined,
  };
  return container.use(signal, (sandbox) => {
    const run = async () => {
      options.onStart();
      const result = await sandbox.runRaw(request, options);
      container.activity.emit("result", result);
      return result;
    };
    return request.persistent ? container.runExclusive(signal, run) : run();
  });
}
