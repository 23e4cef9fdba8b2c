import type { CreateProcessRequest } from "../../protocol/processes.js";
import { waitAtMost } from "../../util/signals.js";
import type { CommandLine } from "../exec.js";
import type { AttachOptions } from "./attach.js";
import { type BoxProcess, type ProcessResult, type SpawnOptions, toProcessRequest } from "./box-process.js";
import { sizeOf } from "./local-terminal.js";

export interface InteractOptions extends Omit<SpawnOptions, "stdin" | "pty">, Omit<AttachOptions, "after"> {
  /** Gives the command a terminal, of the size of `stdout` if that is one. */
  tty?: boolean | undefined;
  onStart?: ((process: BoxProcess) => void) | undefined;
}

/** Runs a command as a process with these streams attached. However that ends, the process does not stay. */
export async function interact(
  start: (request: CreateProcessRequest) => Promise<BoxProcess>,
  command: CommandLine,
  options: InteractOptions,
): Promise<ProcessResult> {
  const pty = options.tty ? sizeOf(options.stdout) : undefined;
  const request = toProcessRequest(command, { ...options, pty, stdin: options.stdin !== undefined });
  const process = await start({ ...request, attach: true });
  try {
    options.onStart?.(process);
    return await process.attach(options);
  } finally {
    // The result or the first error says more than a failure to clean up.
    await waitAtMost(process.kill().catch(() => {}));
  }
}
