import { isDeepStrictEqual } from "node:util";
import type { ContainerConfig } from "../containers/config.js";
import { type ToolDefinition, textContent } from "../models/model.js";
import { COMMAND_KEYS } from "../models/repairs/shell-arguments.js";
import { looseName } from "../models/repairs/tool-name.js";
import { errors } from "../protocol/errors.js";
import { type CommandOutput, type ShellAction, shellAction } from "../protocol/exec.js";
import type { ToolResult } from "./events.js";
import { parseArguments, type Tool } from "./tool.js";

export const SHELL_TOOL = "shell";

const parameters = {
  type: "object",
  properties: {
    commands: { type: "array", items: { type: "string" }, description: "Shell commands, run in order." },
    timeout_ms: { type: "integer", description: "Time limit for each command, in milliseconds. Optional." },
    max_output_length: { type: "integer", description: "Characters of output to keep for each command. Optional." },
  },
  required: ["commands"],
};

/** Other shell tools have these arguments. Ignoring one would run something else than the model meant. */
const PLACE_KEY = /^(cwd|pwd|cd|path|folder|location)$|dir(ectory)?(path)?$/;
const OTHER_KEY =
  /^(arg|argv|argument|flag|option|param|parameter|stdin|input|content|code|file|env|envvar|environment|language|lang|interpreter|dryrun|user|sudo|host)s?$/;

/** Models fill in an argument that they do not mean to set. */
const isSet = (value: unknown): boolean => Boolean(value) && !["[]", "{}", '"bash"'].includes(JSON.stringify(value));

function parseAction(argumentsJson: string, workDir?: string): ShellAction {
  const { commands, timeout_ms, max_output_length, ...others } = parseArguments(shellAction.loose(), argumentsJson);
  const keys = Object.keys(others).filter((key) => isSet(others[key]));
  const isElsewhere = (key: string) => ![".", workDir].includes(String(others[key]).replace(/\/$/, ""));
  const place = keys.find((key) => PLACE_KEY.test(looseName(key)) && isElsewhere(key));
  if (place) throw errors.invalid(null, `There is no argument '${place}'. Begin the command with cd instead.`);
  const other = keys.find((key) => OTHER_KEY.test(looseName(key)));
  if (other) throw errors.invalid(null, `There is no argument '${other}'. Say all of it in the command, in bash.`);
  const second = COMMAND_KEYS.find((key) => others[key] && !isDeepStrictEqual([others[key]].flat(), commands));
  if (second) throw errors.invalid(null, `There is no argument '${second}'. Put every command in 'commands'.`);
  return { commands, timeout_ms, max_output_length };
}

const define = (description: string): ToolDefinition => ({ name: SHELL_TOOL, description, parameters, isShell: true });

const MODES = {
  stateless: (dir: string) =>
    `Each command starts in a fresh shell in ${dir}: files and background jobs last, cd and variables do not.`,
  persistent: (dir: string) =>
    `All commands share one shell, which starts in ${dir} and keeps its directory, variables and jobs.`,
};

export const SHARING_FILES =
  "To give the user a file, save it under /mnt/data and link it as [name](sandbox:/mnt/data/name).";

function describeShell({ shellMode, hostDir }: Pick<ContainerConfig, "shellMode" | "hostDir">): string {
  const place = hostDir ? "on the user's own machine, with no sandbox," : "in a Linux container";
  return (
    `Runs shell commands ${place} and returns their output and exit codes. ${MODES[shellMode](hostDir ?? "/mnt/data")} ` +
    `There is no terminal, and stdin is empty. ${hostDir ? "What a command changes or deletes cannot be undone." : SHARING_FILES}`
  );
}

export const hostedShellTool = (containerId: string, config: Pick<ContainerConfig, "shellMode" | "hostDir">): Tool => ({
  hosted: true,
  definition: define(describeShell(config)),
  parse: (argumentsJson) => ({
    type: "shell",
    shell: parseAction(argumentsJson, config.hostDir ?? "/mnt/data"),
    containerId,
  }),
});

export const localShellTool = (): Tool => ({
  hosted: false,
  definition: define("Runs shell commands on the user's machine and returns their output and exit codes."),
  parse: (argumentsJson) => ({ type: "local_shell", shell: parseAction(argumentsJson) }),
});

/** Plain text costs fewer tokens than JSON, whose escapes also change what the model would copy from the output. */
export function shellResult(shellOutput: CommandOutput[]): ToolResult {
  const describe = ({ stdout, stderr, outcome }: CommandOutput, index: number): string =>
    [
      shellOutput.length > 1 && `[command ${index + 1}]`,
      outcome.type === "timeout" ? "timed out, and was killed" : `exit_code: ${outcome.exit_code}`,
      stdout && `stdout:\n${stdout}`,
      stderr && `stderr:\n${stderr}`,
    ]
      .filter(Boolean)
      .join("\n");
  return { content: textContent(shellOutput.map(describe).join("\n")), shellOutput };
}
