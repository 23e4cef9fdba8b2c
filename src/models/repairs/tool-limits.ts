import { isObject } from "../../util/json.js";
import { cutText } from "../../util/text.js";
import type { ModelRequest } from "../model.js";

/** Azure allows 1,024 characters, and the note of a cut takes some of them. */
const MAX_DESCRIPTION_LENGTH = 980;
const MAX_DEPTH = 32;

/** Keywords that only narrow a value down. llama.cpp's grammars and Gemini each refuse some, and the tool checks them anyway. */
const CONSTRAINT =
  /^(?:(?:min|max)(?:Length|Items|Properties|imum)|exclusiveM..imum|multipleOf|pattern|format|uniqueItems|additionalProperties|propertyNames|patternProperties|default|examples|\$schema|\$id)$/;
/** The keys under these are names, and no keywords. */
const NAMED_SCHEMAS = ["properties", "$defs", "definitions"];
const VALUES = ["enum", "const"];

export const shortenDescriptions = (request: ModelRequest): ModelRequest => ({
  ...request,
  tools: request.tools.map((tool) => ({
    ...tool,
    description: tool.description && cutText(tool.description, MAX_DESCRIPTION_LENGTH),
  })),
});

export const simplifySchemas = (request: ModelRequest): ModelRequest => ({
  ...request,
  tools: request.tools.map(({ parameters, strict: _, ...tool }) => {
    const simple = simplify(parameters, 0);
    return { ...tool, parameters: isObject(simple) ? simple : undefined };
  }),
});

function simplify(schema: unknown, depth: number, hasNames = false): unknown {
  if (depth > MAX_DEPTH) return schema;
  if (Array.isArray(schema)) return schema.map((each) => simplify(each, depth + 1));
  if (!isObject(schema)) return schema;
  const kept = Object.entries(schema).filter(([key]) => hasNames || !CONSTRAINT.test(key));
  const simplifyValue = (key: string, value: unknown) =>
    !hasNames && VALUES.includes(key) ? value : simplify(value, depth + 1, !hasNames && NAMED_SCHEMAS.includes(key));
  return Object.fromEntries(kept.map(([key, value]) => [key, simplifyValue(key, value)]));
}
