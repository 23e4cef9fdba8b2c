import { distance } from "fastest-levenshtein";
import * as z from "zod";
import { isObject, type JsonObject } from "../util/json.js";
import { formatPath } from "./parse.js";
import { type Warning, warnings } from "./warnings.js";

/** What people write for a field, often because another API calls it so. */
const OTHER_NAMES: Record<string, string[]> = {
  file_ids: ["files", "file", "attachments"],
  memory_limit: ["memory", "mem", "mem_limit", "ram"],
  cpus: ["cpu_limit", "cpu_count", "cores", "vcpus"],
  env: ["envs", "env_vars", "environment", "variables"],
  network_policy: ["network", "networking", "allowed_domains"],
  allowed_domains: ["domains", "allowlist"],
  domain_secrets: ["secrets"],
  expires_after: ["ttl", "expires", "expires_in", "idle_timeout"],
  session: ["session_id", "session_key"],
  max_steps: ["max_turns", "max_iterations"],
  snapshot_id: ["snapshot"],
  skills: ["skill_ids"],
  environment: ["container", "container_id"],
  container: ["environment", "container_id"],
  input: ["messages"],
  instructions: ["system", "system_prompt"],
  max_output_tokens: ["max_tokens", "max_completion_tokens"],
  previous_response_id: ["previous_response", "response_id"],
  conversation: ["conversation_id"],
  format: ["response_format"],
  effort: ["reasoning_effort"],
  parameters: ["input_schema", "schema"],
  timeout_ms: ["timeout", "timeout_seconds"],
  max_output_length: ["max_output", "output_length"],
  cwd: ["workdir", "working_dir", "working_directory"],
  stdin: ["input"],
};

/** Clients replay these with fields of their own, and they can be very long. */
const NOT_CHECKED = ["input", "items"];
const MAX_FIELDS_PER_OBJECT = 50;
const MAX_NAME_LENGTH = 40;
const MAX_WARNINGS = 10;
const MAX_VALUES = 5000;
/** Other servers have these, so they are meant as they are written. */
const NO_MISTAKES = ["top_k", "top_a"];

/** Warns of each field that the schema drops and that is malformed or resembles one which it has. Others pass in silence. */
export function findMistakenFields(schema: z.ZodType, body: unknown): Warning[] {
  const found: Warning[] = [];
  let values = 0;
  for (const warning of walk(schema, body, [])) {
    if (warning) found.push(warning);
    if (found.length === MAX_WARNINGS || ++values === MAX_VALUES) break;
  }
  return found;
}

/** Also yields `undefined` for each value that it looks at, so that the caller can stop a long walk. */
function* walk(schema: z.core.$ZodType, value: unknown, path: PropertyKey[]): Generator<Warning | undefined> {
  yield undefined;
  const inner = narrow(schema, value);
  const [issue] = (inner instanceof z.ZodCatch && z.safeParse(inner.unwrap(), value).error?.issues) || [];
  if (issue) yield warnings.fieldIgnored(formatPath(path), issue.message);
  if (inner instanceof z.ZodArray && Array.isArray(value))
    for (const [index, entry] of value.entries()) yield* walk(inner.element, entry, [...path, index]);
  if (!(inner instanceof z.ZodObject) || !isObject(value)) return;

  const shape: Record<string, z.core.$ZodType> = inner.shape;
  for (const key of Object.keys(value).slice(0, MAX_FIELDS_PER_OBJECT)) {
    const field = Object.hasOwn(shape, key) && shape[key];
    if (!field) yield undefined;
    else if (!NOT_CHECKED.includes(key)) yield* walk(field, value[key], [...path, key]);
    const suggestion = !field && value[key] !== null && suggest(key, shape, value);
    if (suggestion) yield warnings.unknownField(formatPath([...path, key]), formatPath([...path, ...suggestion]));
  }
}

/** Removes optional, nullable and default wrappers. For a union, returns the object schema that matches the value. */
function narrow(schema: z.core.$ZodType, value: unknown): z.core.$ZodType | undefined {
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodDefault)
    return narrow(schema.unwrap(), value);
  if (!(schema instanceof z.ZodUnion)) return schema;
  const type = isObject(value) ? value.type : undefined;
  const fits = (option: z.core.$ZodType | undefined) =>
    option instanceof z.ZodObject && (!option.shape.type || z.safeParse(option.shape.type, type).success);
  return schema.options.map((option) => narrow(option, value)).find(fits);
}

/** Looks among the object's own fields, and then one level down, as for `memory_limit` beside `environment`. */
function suggest(key: string, shape: Record<string, z.core.$ZodType>, value: JsonObject): string[] | undefined {
  if (key.length > MAX_NAME_LENGTH || NO_MISTAKES.includes(key)) return undefined;
  const written = key
    .replace(/(?<=[a-z])[A-Z]/g, "_$&")
    .replaceAll("-", "_")
    .toLowerCase();
  const isMeant = (name: string) =>
    name === written ||
    OTHER_NAMES[name]?.includes(written) ||
    distance(name, written) <= (name.length > 7 ? 2 : name.length > 3 ? 1 : 0);
  const own = Object.keys(shape).find((name) => !(name in value) && isMeant(name));
  if (own) return [own];
  for (const [parent, field] of Object.entries(shape)) {
    const inner = narrow(field, value[parent]);
    const name =
      inner instanceof z.ZodObject && Object.keys(inner.shape).find((each) => each !== "type" && isMeant(each));
    if (name) return [parent, name];
  }
  return undefined;
}
