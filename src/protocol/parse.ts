import type * as z from "zod";
import { isBase64 } from "../util/bytes.js";
import { ApiError, errors } from "./errors.js";

type Issue = z.core.$ZodIssue;

/** Parses a request's data, or throws the 400 that names the first thing wrong with it. */
export function parse<Schema extends z.ZodType>(schema: Schema, data: unknown): z.output<Schema> {
  const result = schema.safeParse(data, { reportInput: true });
  if (result.success) return result.data;
  throw toError(mostSpecific(result.error.issues[0] as Issue));
}

export const formatPath = (path: readonly PropertyKey[]): string =>
  path.map((key, index) => (typeof key === "number" ? `[${key}]` : `${index > 0 ? "." : ""}${String(key)}`)).join("");

/** A union fails in every branch. The one that got furthest is the one that the caller meant. */
function mostSpecific(issue: Issue): Issue {
  const inner = issue.code === "invalid_union" ? issue.errors.flat() : issue.code === "invalid_key" ? issue.issues : [];
  const weight = (candidate: Issue) => candidate.path.length * 2 + (candidate.code === "invalid_type" ? 0 : 1);
  const [best] = inner.toSorted((a, b) => weight(b) - weight(a));
  return best ? mostSpecific({ ...best, path: [...issue.path, ...best.path] }) : issue;
}

function toError(issue: Issue): ApiError {
  const param = formatPath(issue.path);
  if (issue.code === "unrecognized_keys" && !param) {
    const name = String(issue.keys[0]).slice(0, 100);
    return errors.invalid(name, `Unknown parameter: '${name}'. Remove it.`);
  }
  if (!param) return errors.invalid(null, `The request body must be a JSON object. ${issue.message}.`);
  if (issue.code === "invalid_type" && issue.input === undefined) {
    return new ApiError(400, "missing_required_parameter", `Missing required parameter: '${param}'.`, param);
  }
  if (issue.code === "invalid_union" && issue.discriminator) {
    const given = JSON.stringify((issue.input as Record<string, unknown>)[issue.discriminator] ?? null).slice(0, 100);
    return errors.unsupported(param, `Shellyard does not support ${given} as '${param}'. ${issue.message}.`);
  }
  return errors.invalid(param, `Invalid '${param}': ${issue.message}.`);
}

export function decodeBase64(text: string, param: string): Buffer {
  if (!isBase64(text)) throw errors.invalid(param, `'${param}' is not base64. Encode the file's bytes.`);
  return Buffer.from(text, "base64");
}
