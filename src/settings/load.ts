import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { closest, distance } from "fastest-levenshtein";
import { parse as parseYaml } from "yaml";
import type * as z from "zod";
import { URL_VARIABLE } from "../protocol/addresses.js";
import { formatPath } from "../protocol/parse.js";
import { messageOf } from "../util/errors.js";
import { type Settings, settingsSchema } from "./schema.js";

export interface SettingsSources {
  /** By setting name. */
  flags?: Record<string, unknown>;
  env?: NodeJS.ProcessEnv;
  /** Without it, SHELLYARD_CONFIG, or else `shellyard.yaml` if there is one. */
  file?: string | undefined;
  warn?: (message: string) => void;
}

export class SettingsError extends Error {}

const PREFIX = "SHELLYARD_";
const FILE_VARIABLE = "SHELLYARD_CONFIG";
const DEFAULT_FILE = "shellyard.yaml";
const KEYS = Object.keys(settingsSchema.shape);

export const variableFor = (key: string): string => PREFIX + key.toUpperCase();
export const flagFor = (key: string): string => `--${key.replaceAll("_", "-")}`;

/** Flags win over the environment, which wins over the file. */
export function loadSettings({ flags = {}, env = process.env, file, warn }: SettingsSources = {}): Settings {
  const path = file ?? (env[FILE_VARIABLE] || (existsSync(DEFAULT_FILE) ? DEFAULT_FILE : undefined));
  const variables = readVariables(env, warn);
  const given = { ...(path ? readFile(path) : {}), ...variables, ...withoutBlanks(flags) };
  if (typeof given.data_dir === "string") given.data_dir = given.data_dir.replace(/^~(?=$|\/)/, () => homedir());

  const result = settingsSchema.safeParse(given);
  if (result.success) return result.data;
  const nameOf = (issue: z.core.$ZodIssue): string => {
    const key = String(issue.path[0]);
    if (flags[key] !== undefined) return flagFor(key);
    return key in variables ? variableFor(key) : [path, formatPath(issue.path)].filter(Boolean).join(": ");
  };
  throw new SettingsError(result.error.issues.map((issue) => `${nameOf(issue)}: ${describe(issue)}`).join("\n"));
}

function describe(issue: z.core.$ZodIssue): string {
  if (issue.code !== "unrecognized_keys") return `${issue.message}.`;
  const hint = (key: string) => (issue.path.length === 0 ? ` Did you mean '${closest(key.toLowerCase(), KEYS)}'?` : "");
  return issue.keys.map((key) => `unknown setting '${key}'.${hint(key)}`).join(" ");
}

const withoutBlanks = (values: object): Record<string, unknown> =>
  Object.fromEntries(
    Object.entries(values).filter(([, value]) => value !== undefined && value !== null && value !== ""),
  );

function readFile(path: string): Record<string, unknown> {
  let content: unknown;
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
    // YAML counts a lone carriage return as a line break, and the parser does not.
    content = parseYaml(text.replace(/\r(?!\n)/g, "\n")) ?? {};
  } catch (error) {
    throw new SettingsError(`${path} cannot be read as YAML in UTF-8: ${messageOf(error)}`);
  }
  if (typeof content !== "object" || content === null || Array.isArray(content)) {
    throw new SettingsError(`${path} must hold settings as lines of 'name: value', such as 'port: 8787'.`);
  }
  // The default for a half-written `approval:` or `allowed_domains:` would be the opposite of what was meant.
  const [empty] = Object.entries(content).find(([, value]) => value === null) ?? [];
  if (empty)
    throw new SettingsError(
      `${path}: '${empty}' has no value. Give it one ([] for an empty list), or remove the line.`,
    );
  return withoutBlanks(content);
}

/** Other programs share the environment, so only a name that is close to a setting's is taken for a mistake. */
function readVariables(env: NodeJS.ProcessEnv, warn: SettingsSources["warn"]): Record<string, unknown> {
  const values: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(withoutBlanks(env))) {
    if (!name.startsWith(PREFIX) || name === FILE_VARIABLE || name === URL_VARIABLE) continue;
    const key = name.slice(PREFIX.length).toLowerCase();
    const nearest = closest(key, KEYS);
    if (key === nearest) values[key] = value;
    else if (distance(key, nearest) > 2) warn?.(`${name} is not a setting, and is ignored.`);
    else throw new SettingsError(`${name} is not a setting. Did you mean ${variableFor(nearest)}?`);
  }
  return values;
}
