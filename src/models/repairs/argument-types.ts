import { isObject, parseJson } from "../../util/json.js";
import { parseLooseJson } from "./loose-json.js";
import { hasType, readSchema, type Schema } from "./schema.js";

const MAX_DEPTH = 8;
const LIKE_JSON = /^\s*(?:\[|\{\s*["']|(?:null|None)?\s*$)/;
/** `[ -f a ]`, `[ "$x" ]` and `[[ a = b ]]` begin like lists, and are commands. */
const LIKE_A_SHELL_TEST = /^\s*\[\[? +(?:[-!(]|"?[$`]|\S+ +(?:[!=<>][=~]?|-\w\w) )/;

/** Gives each value the type that its schema asks for, where it was only written as another. The rest stays as it is. */
export function fitTypes(value: unknown, schema: Schema, isShell: boolean, depth = 0): unknown {
  const fitted = hasType(value, schema) ? value : (convert(value, schema, isShell) ?? { value }).value;
  if (depth === MAX_DEPTH) return fitted;
  if (Array.isArray(fitted)) {
    const items = readSchema(schema.items);
    return fitted.map((item) => fitTypes(item, items, isShell, depth + 1));
  }
  if (!isObject(fitted)) return fitted;
  const fit = ([key, inner]: [string, unknown]) => [
    key,
    fitTypes(inner, readSchema(schema.properties.get(key)), isShell, depth + 1),
  ];
  return Object.fromEntries(Object.entries(fitted).map(fit));
}

function convert(value: unknown, schema: Schema, isShell: boolean): { value: unknown } | undefined {
  const decoded = typeof value === "string" ? decode(value) : undefined;
  if (decoded !== undefined && hasType(decoded, schema)) return { value: decoded };
  if (Array.isArray(value)) return value.length === 1 && hasType(value[0], schema) ? { value: value[0] } : undefined;
  const isOneItem =
    value !== null && hasType(value, readSchema(schema.items)) && !mayBeOtherThanOneItem(value, isShell);
  return schema.types.includes("array") && isOneItem ? { value: [value] } : undefined;
}

/** Returns the value that a string holds as JSON. */
export function decode(text: string): unknown {
  const value = parseJson(text) ?? parseLooseJson(text);
  // `[ "$x" ]` is JSON, and also a command.
  return LIKE_A_SHELL_TEST.test(text) && Array.isArray(value) && value.length < 2 ? undefined : value;
}

/** Such a text may be a damaged list, an empty one, or several items. */
const mayBeOtherThanOneItem = (value: unknown, isShell: boolean): boolean =>
  typeof value === "string" &&
  ((LIKE_JSON.test(value) && (!LIKE_A_SHELL_TEST.test(value) || /["'],/.test(value))) ||
    (!isShell && value.includes(",")));
