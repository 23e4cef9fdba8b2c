import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonObject, parseJson } from "../../util/json.js";
import type { ToolDefinition } from "../model.js";
import { decode, fitTypes } from "./argument-types.js";
import { parseLooseJson } from "./loose-json.js";
import type { Repair } from "./repair.js";
import { readSchema, type Schema } from "./schema.js";
import { COMMAND_KEYS, fitShellArguments, mayBeOneCommand, scriptOf } from "./shell-arguments.js";
import { looseName } from "./tool-name.js";

const WRAPPER_KEYS = ["arguments", "parameters", "args", "params", "input", "action", "properties"];
const MAX_ROUNDS = 4;

type Step = (value: unknown, schema: Schema, tool: ToolDefinition) => unknown;

const onObject =
  (step: (args: JsonObject, schema: Schema, tool: ToolDefinition) => unknown): Step =>
  (value, schema, tool) =>
    isObject(value) ? step(value, schema, tool) : value;

const STEPS: [Repair, Step][] = [
  ["argument_wrapping", fitWrapping],
  ["argument_name", onObject(fitNames)],
  ["argument_type", onObject((args, schema, { isShell = false }) => fitTypes(args, schema, isShell))],
  [
    "shell_arguments",
    onObject((args, schema, { isShell }) => (isShell ? fitShellArguments(args) : fitScripts(args, schema))),
  ],
];

interface Repaired {
  text: string;
  repairs: Repair[];
}

/**
 * Arguments that are sound, or that have several readings, come back as they are, with no repairs. The result never needs
 * another repair, so a call that was approved stays the same call.
 */
export function repairArguments(text: string, tool: ToolDefinition): Repaired {
  let repaired: Repaired = { text, repairs: [] };
  for (let round = 0; round < MAX_ROUNDS; round++) {
    const next = repairOnce(repaired.text, tool);
    if (!next) return repaired;
    repaired = { text: next.text, repairs: [...new Set([...repaired.repairs, ...next.repairs])] };
  }
  return { text, repairs: [] };
}

function repairOnce(text: string, tool: ToolDefinition): Repaired | undefined {
  const repairs: Repair[] = [];
  let value = parseJson(text);

  if (tool.textArgument && typeof value !== "string" && !/^\s*(\{|```json)/.test(text)) value = text;
  else if (value === undefined) {
    value = parseLooseJson(text);
    repairs.push("json_syntax");
  }
  const schema = readSchema(tool.parameters);
  for (const [repair, step] of STEPS) {
    const repaired = step(value, schema, tool);
    if (!isDeepStrictEqual(repaired, value)) repairs.push(repair);
    value = repaired;
  }
  if (repairs.length === 0 || !isObject(value)) return undefined;

  let isRounded = false;
  const json = JSON.stringify(value, (_key, each: unknown) => {
    isRounded ||= typeof each === "number" && Math.abs(each) > Number.MAX_SAFE_INTEGER;
    return each;
  });
  return isRounded ? undefined : { text: json, repairs };
}

/** Takes the arguments out of a string or an object that is around them, or puts a bare argument in an object. */
function fitWrapping(value: unknown, { properties }: Schema, tool: ToolDefinition): unknown {
  const isOwn = (args: unknown) => isObject(args) && Object.keys(args).some((key) => properties.has(key));
  const unquoted = (inner: unknown) => (typeof inner === "string" ? decode(inner) : inner);

  if (typeof value === "string") {
    const inner = decode(value);
    return tool.textArgument && !isOwn(inner) ? { [tool.textArgument]: value } : inner;
  }
  if (Array.isArray(value)) {
    if (value.length === 1 && isObject(value[0])) return value[0];
    return tool.isShell && !mayBeOneCommand(value) ? { commands: value } : value;
  }
  if (!isObject(value) || isOwn(value) || properties.size === 0) return value;
  const [first, second] = Object.keys(value).filter((key) => key !== "type" && value[key] !== tool.name);
  const inner = first && !second && [...WRAPPER_KEYS, tool.name].includes(first) && unquoted(value[first]);
  return isObject(inner) ? inner : value;
}

/** Renames a key that the schema lacks, if it is the only one that can stand for a property that is missing. */
function fitNames(args: JsonObject, { properties, required }: Schema, tool: ToolDefinition): JsonObject {
  const strays = Object.keys(args).filter((key) => !properties.has(key));
  if (strays.length === 0) return args;
  const straysByMeaning = new Map<string, string | undefined>();
  for (const key of strays) straysByMeaning.set(meaningOf(key), straysByMeaning.has(meaningOf(key)) ? undefined : key);

  const renamed = new Map<string, string>();
  for (const name of properties.keys()) {
    const stray = straysByMeaning.get(meaningOf(name));
    if (stray === undefined || Object.hasOwn(args, name)) continue;
    // An optional property may be missing on purpose, so only its spelling is repaired.
    if (!required.includes(name) && looseName(stray) !== looseName(name)) continue;
    if (renamed.has(stray)) return args;
    const value = args[stray];
    if (!tool.isShell || !mayBeOneCommand(typeof value === "string" ? decode(value) : value)) renamed.set(stray, name);
  }
  return Object.fromEntries(Object.entries(args).map(([key, value]) => [renamed.get(key) ?? key, value]));
}

const meaningOf = (key: string): string =>
  COMMAND_KEYS.includes(looseName(key)) ? "command" : looseName(key).replace(/s$/, "") || key;

/** For a client's own shell function, whose command is a string. */
function fitScripts(args: JsonObject, { properties }: Schema): JsonObject {
  const takesScript = (key: string) =>
    COMMAND_KEYS.includes(key) && readSchema(properties.get(key)).types.join() === "string";
  return Object.fromEntries(
    Object.entries(args).map(([key, value]) => [key, (takesScript(key) && scriptOf(value)) || value]),
  );
}
