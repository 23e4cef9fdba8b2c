import type { StreamName } from "../channel/messages.js";
import type { ContainerConfig } from "../containers/config.js";
import { networkVariables } from "../containers/network/network-config.js";
import type { RunningContainer } from "../containers/running-container.js";
import { formatSize } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import type { CommandResult, ExecRequest } from "../protocol/exec.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import type { Settings } from "../settings/schema.js";

/** Time for the supervisor to kill a command and report, beyond the command's timeout. */
const REPORTING_GRACE_MS = 120_000;

/** A call's result is one JSON text. After this many full outputs, its other commands get the default cap. */
const FULL_OUTPUTS_PER_CALL = 3;

export interface ExecOptions {
  /** Names the commands. A call that is repeated with the same id runs none of them twice. */
  callId: string;
  signal: AbortSignal;
  /** Runs in a fresh shell even if the container has a persistent one. */
  stateless?: boolean;
  onStart?: (() => void) | undefined;
  onOutput?(index: number, stream: StreamName, text: string): void;
  onResult?(index: number, result: CommandResult): Promise<void>;
  /** Stores the results, which the sandbox keeps until this has resolved. */
  commit?(results: CommandResult[]): Promise<void>;
}

/** The supervisor holds a command's input and output in the container's own memory, several times over. */
const MEMORY_PER_OUTPUT_CHARACTER = 32;
const MEMORY_PER_STDIN_CHARACTER = 16;

export function checkAction(action: ExecRequest, container: RunningContainer, settings: Settings): void {
  const { memoryBytes } = container.config.spec;
  const sizes = [
    ["max_output_length", action.max_output_length ?? 0, memoryBytes / MEMORY_PER_OUTPUT_CHARACTER],
    ["stdin", action.stdin?.length ?? 0, memoryBytes / MEMORY_PER_STDIN_CHARACTER],
  ] as const;
  for (const [param, size, max] of sizes) {
    if (size > max)
      throw errors.invalid(
        param,
        `'${param}' is over the limit of ${Math.floor(max)} characters that this container's memory_limit allows.`,
      );
  }
  if (action.commands.length > settings.max_commands) {
    throw errors.overLimit("commands", `${settings.max_commands} commands`, "max_commands");
  }
  const tooLong = action.commands.findIndex((command) => Buffer.byteLength(command) > settings.max_command_size);
  if (tooLong >= 0)
    throw errors.overLimit(`commands[${tooLong}]`, formatSize(settings.max_command_size), "max_command_size");
  if ((action.timeout_ms ?? 0) > settings.max_command_timeout_ms) {
    throw errors.overLimit("timeout_ms", settings.max_command_timeout_ms, "max_command_timeout_ms");
  }
  if ((action.max_output_length ?? 0) > settings.max_output_length) {
    throw errors.overLimit("max_output_length", settings.max_output_length, "max_output_length");
  }
}

export const defaultTimeoutMs = (settings: Settings): number =>
  Math.min(settings.command_timeout_ms, settings.max_command_timeout_ms);

/** What every program in the container is given. */
export const containerVariables = ({ env, network, links = [] }: ContainerConfig) => ({
  sessionEnv: {
    ...env,
    ...networkVariables(
      network,
      links.map(({ name }) => name),
    ),
  },
  usesProxy: network.type === "allowlist",
});

/** Runs a call's commands in order. A cancelled call gives the results so far, and starts no more. */
export function exec(
  container: RunningContainer,
  request: ExecRequest,
  settings: Settings,
  options: ExecOptions,
): Promise<CommandResult[]> {
  checkAction(request, container, settings);
  const { callId, signal } = options;
  const persistent = !options.stateless && container.config.shellMode === "persistent";
  const timeoutMs = request.timeout_ms ?? defaultTimeoutMs(settings);
  const replyTimeoutMs = timeoutMs + REPORTING_GRACE_MS;
  const cap = request.max_output_length ?? Math.min(settings.output_length, settings.max_output_length);
  const context = {
    persistent,
    timeoutMs,
    ...containerVariables(container.config),
    cwd: request.cwd ?? undefined,
  };

  const runAll = async (sandbox: Sandbox): Promise<CommandResult[]> => {
    const results: CommandResult[] = [];
    let budget = FULL_OUTPUTS_PER_CALL * settings.max_output_length;
    for (const [index, command] of request.commands.entries()) {
      if (signal.aborted) break;
      options.onStart?.();
      const maxOutputLength = Math.min(cap, Math.max(budget, settings.output_length));
      const stdin = request.stdin ?? undefined;
      const onOutput = (stream: StreamName, text: string) => {
        options.onOutput?.(index, stream, text);
        container.activity.emit("output", container.id, { type: "output", call: callId, index, stream, text });
      };
      const result = await sandbox.run(
        `${callId}-${index}`,
        { ...context, command, maxOutputLength, stdin, env: request.env ?? undefined },
        { signal, replyTimeoutMs, onOutput },
      );
      budget -= result.stdout.length + result.stderr.length;
      results.push(result);
      container.activity.emit("result", result);
      await options.onResult?.(index, result);
    }
    await options.commit?.(results);
    sandbox.acknowledge(results.map((_, index) => `${callId}-${index}`));
    return results;
  };

  return container.use(signal, (sandbox) =>
    persistent ? container.runExclusive(signal, () => runAll(sandbox)) : runAll(sandbox),
  );
}
