import { parseJson } from "../../util/json.js";

const MAX_LENGTH = 256 << 10;

const LEADING_MARKUP = /^\s*(?:```(?:json)?|json\b|<[\w|｜▁]{1,40}>)/;
const TRAILING_MARKUP = /(?:```|<\/?[\w|｜▁]{1,40}>)$/;
const TOKEN = /"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[A-Za-z_]\w*(?:\s*:)?|-?\d[\d.eE+-]*|,\s*[\]}]|[{}[\]:,]|\s+/gsy;
const ESCAPE = /\\(?:u[\da-fA-F]{4}|.)/gs;
const JSON_ESCAPE = /^\\(?:u.{4}|["\\/bfnrt])$/;
const PYTHON_WORDS = new Map([
  ["True", "true"],
  ["False", "false"],
  ["None", "null"],
]);

/**
 * Reads JSON whose flaws leave it one reading: Python's quotes and words, bare keys, trailing commas, raw line breaks,
 * markup around it, surplus closing brackets, or the same value twice. Returns nothing for anything else.
 * The usual libraries will not do, because they close a cut-off command and drop the backslash from `\.`.
 */
export function parseLooseJson(text: string): unknown {
  if (text.length > MAX_LENGTH) return undefined;
  const bare = text.replace(LEADING_MARKUP, "").trimEnd().replace(TRAILING_MARKUP, "");
  const values = new Set(splitValues(bare));
  // Some servers stream an empty object before the real arguments.
  if (values.size > 1) values.delete("{}");
  return values.size === 1 ? parseJson([...values].join()) : undefined;
}

/** Returns each top-level value as strict JSON, or none if any part of the text cannot be read. */
function splitValues(text: string): string[] {
  const values: string[] = [];
  let [value, depth, length] = ["", 0, 0];
  for (const [token] of text.matchAll(TOKEN)) {
    length += token.length;
    const json = toJson(token);
    if (json === undefined) return [];
    const isCloser = json === "}" || json === "]";
    if (json === "" || (isCloser && depth === 0)) continue;
    value += json;
    depth += isCloser ? -1 : json === "{" || json === "[" ? 1 : 0;
    if (depth > 0) continue;
    values.push(value);
    value = "";
  }
  return length === text.length && depth === 0 ? values : [];
}

function toJson(token: string): string | undefined {
  if (/^["']/.test(token)) return toJsonString(token);
  if (/^,./s.test(token)) return token.slice(-1);
  if (/^\w+\s*:$/.test(token)) return `"${token.slice(0, -1).trim()}":`;
  // The space keeps `[1 2]` from becoming `[12]`.
  return /^[\w-]/.test(token) ? `${PYTHON_WORDS.get(token) ?? token} ` : token.trim();
}

function toJsonString(token: string): string | undefined {
  const [quote, body] = [token.charAt(0), token.slice(1, -1)];
  const escapes = (body.match(ESCAPE) ?? []).filter((each) => each !== `\\${quote}`);
  const unknown = escapes.filter((each) => !JSON_ESCAPE.test(each));
  // Beside a bare `\.`, nobody can tell whether `\n` means a line break. In Python, and for `\'`, there is no telling at all.
  const isAmbiguous = unknown.length < escapes.length || quote === "'" || unknown.includes("\\'");
  if (unknown.length > 0 && isAmbiguous) return undefined;
  const read = (each: string): string =>
    each === `\\${quote}` ? quote : JSON_ESCAPE.test(each) ? JSON.parse(`"${each}"`) : each;
  return JSON.stringify(body.replace(ESCAPE, read));
}
