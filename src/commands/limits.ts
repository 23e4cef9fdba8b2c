import { formatSize } from "../protocol/common.js";
import type { ApiError } from "../protocol/errors.js";
import { errors } from "../protocol/errors.js";
import type { SandboxSpec } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { ProgramSummary } from "./summary.js";

/** The supervisor holds a command's input and output in the container's own memory, several times over. */
const MEMORY_PER_OUTPUT_CHARACTER = 32;
const MEMORY_PER_STDIN_CHARACTER = 16;

export const defaultTimeoutMs = (settings: Settings): number =>
  Math.min(settings.command_timeout_ms, settings.max_command_timeout_ms);

export const defaultOutputLength = (settings: Settings): number =>
  Math.min(settings.output_length, settings.max_output_length);

/** Returns the error for the first limit that a program is over, if there is one. */
export function findExceededLimit(
  { language, commands, stdin, timeout_ms, max_output_length }: ProgramSummary,
  { memoryBytes }: SandboxSpec,
  settings: Settings,
): ApiError | undefined {
  const overMemory = (param: string, length: number | null | undefined, bytesPerCharacter: number) => {
    const max = Math.floor(memoryBytes / bytesPerCharacter);
    if ((length ?? 0) <= max) return undefined;
    return errors.invalid(
      param,
      `'${param}' is over the limit of ${max} characters that this container's memory_limit allows.`,
    );
  };
  const isPython = language === "python";
  const memoryError =
    overMemory("max_output_length", max_output_length, MEMORY_PER_OUTPUT_CHARACTER) ??
    overMemory("stdin", stdin?.length, MEMORY_PER_STDIN_CHARACTER) ??
    // Python code travels to its kernel on stdin.
    overMemory("code", isPython ? commands[0]?.length : 0, MEMORY_PER_STDIN_CHARACTER);
  if (memoryError) return memoryError;

  if (commands.length > settings.max_commands)
    return errors.overLimit("commands", `${settings.max_commands} commands`, "max_commands");
  const tooLong = commands.findIndex((command) => Buffer.byteLength(command) > settings.max_command_size);
  if (tooLong >= 0) {
    const param = isPython ? "code" : `commands[${tooLong}]`;
    return errors.overLimit(param, formatSize(settings.max_command_size), "max_command_size");
  }
  if ((timeout_ms ?? 0) > settings.max_command_timeout_ms)
    return errors.overLimit("timeout_ms", settings.max_command_timeout_ms, "max_command_timeout_ms");
  if ((max_output_length ?? 0) > settings.max_output_length)
    return errors.overLimit("max_output_length", settings.max_output_length, "max_output_length");
  return undefined;
}
