import { readFileSync } from "node:fs";
import { codeOf } from "../../util/errors.js";
import { refuse } from "../flag-values.js";

const SKIPPED = /[ \t]*(?:#[^\n]*)?(?:\n|$)/y;
const NAME = /[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(=?)/y;
const QUOTED = /[ \t]*(?:"([^"\\]*(?:\\.[^"\\]*)*)"|'([^']*)')/sy;
const UNQUOTED = /(?![ \t]*["'])[^\n]*/y;
const WINDOWS_PATH = /^[A-Za-z]:\\(?!\\)/;
const ESCAPES: Record<string, string> = { n: "\n", '"': '"', "\\": "\\" };

export function readEnvFile(path: string): [string, string][] {
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    const isEncoding = codeOf(error) === "ERR_ENCODING_INVALID_ENCODED_DATA";
    refuse(isEncoding ? NOT_UTF8 : `The file cannot be read (${codeOf(error)}). Check the path.`);
  }
  return text.includes("\0") ? refuse(NOT_UTF8) : parseEnvFile(text.replace(/\r\n?/g, "\n"));
}

const NOT_UTF8 = "The file is not UTF-8; it may be UTF-16 or Windows-1252. Save it as UTF-8.";

/** Reads the format of Docker Compose, without `$`. Node's own parser would pass over a malformed line in silence. */
function parseEnvFile(text: string): [string, string][] {
  const variables: [string, string][] = [];
  let position = 0;
  const take = (pattern: RegExp) => {
    pattern.lastIndex = position;
    const match = pattern.exec(text);
    position += match?.[0].length ?? 0;
    return match;
  };
  // The line itself is not shown, since it may hold a secret.
  const fail = (problem: string) => refuse(`Line ${text.slice(0, position).split("\n").length} ${problem}.`);
  const takeValue = (): string => {
    const [unquoted] = take(UNQUOTED) ?? [];
    if (unquoted !== undefined) return (unquoted.split(/[ \t]#/)[0] ?? "").trim();
    const [, double, single = ""] = take(QUOTED) ?? fail("has a quote that is not closed");
    if (double !== undefined && WINDOWS_PATH.test(double)) return double;
    return double?.replace(/\\(.)/gs, (whole, letter) => ESCAPES[letter] ?? whole) ?? single;
  };

  while (position < text.length) {
    if (take(SKIPPED)) continue;
    const [, name = "", equals] = take(NAME) ?? fail("is not NAME=VALUE");
    const value = equals ? takeValue() : process.env[name];
    if (!take(SKIPPED)) fail(equals ? "has text after its closing quote" : "is not NAME=VALUE");
    if (value !== undefined) variables.push([name, value]);
  }
  return variables;
}
