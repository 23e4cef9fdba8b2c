import { isObject, type JsonObject } from "../../util/json.js";
import { decode } from "./argument-types.js";

/** The names that models give to a command. Each agent that they were trained on has its own. */
export const COMMAND_KEYS = ["commands", "command", "cmds", "cmd", "script"];

const isStrings = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((item) => typeof item === "string");

/** Returns the script of `["bash", "-lc", script]`, which is how models that were trained on Codex write a command. */
export function scriptOf(value: unknown): string | undefined {
  const [program = "", flag = "", script, more] = isStrings(value) ? value : [];
  return /^(\/usr)?(\/bin\/)?(ba)?sh$/.test(program) && /^-l?c$/.test(flag) && more === undefined ? script : undefined;
}

/** `["rm", "a"]` can be two commands, or one with its argument. */
export const mayBeOneCommand = (value: unknown): boolean =>
  isStrings(value) && value.length > 1 && !/\s/.test(value[0] ?? "") && scriptOf(value) === undefined;

/** Repairs what no schema tells of the shell tool's arguments. */
export function fitShellArguments(args: JsonObject): JsonObject {
  const fitted = Object.entries(args).flatMap(([key, value]): [string, unknown][] => {
    if (key === "commands") return [[key, fitCommands(value)]];
    // Models fill in an option that they do not mean to set.
    const isUnset = [0, "", false, "null", "None"].some((empty) => empty === value);
    return isUnset && ["timeout_ms", "max_output_length"].includes(key) ? [] : [[key, value]];
  });
  return Object.fromEntries(fitted);
}

function fitCommands(value: unknown): unknown {
  if (!Array.isArray(value) && !isObject(value)) return value;
  const script = scriptOf(value);
  return script === undefined ? [value].flat().flatMap(fitCommand) : [script];
}

function fitCommand(item: unknown): unknown[] {
  const [first, second] = isObject(item) ? Object.entries(item) : [];
  const inner = first && !second && COMMAND_KEYS.includes(first[0]) ? first[1] : item;
  const list = typeof inner === "string" && inner.startsWith('["') ? decode(inner) : inner;
  if (!isStrings(list) || mayBeOneCommand(list)) return [inner];
  const script = scriptOf(list);
  return script === undefined ? list : [script];
}
