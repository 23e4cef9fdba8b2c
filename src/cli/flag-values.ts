import { InvalidArgumentError } from "commander";
import { sizeText } from "../protocol/common.js";
import { MAX_GRACE_MS } from "../protocol/exec.js";

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

export function refuse(advice: string): never {
  throw new InvalidArgumentError(advice);
}

export const repeated =
  <Value>(parse: (text: string) => Value[]) =>
  (text: string, earlier: Value[] = []): Value[] => [...earlier, ...parse(text)];

export function parseDuration(text: string): number {
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?)(ms|s|m|h)?$/.exec(text) ?? [];
  return Math.ceil(Number(amount) * (UNIT_MS[unit] ?? 0)) || refuse("Give a time such as 90s, 10m or 2h.");
}

export function parseGrace(text: string): number {
  const ms = /^0+[a-z]*$/.test(text) ? 0 : parseDuration(text);
  return ms <= MAX_GRACE_MS ? ms : refuse("Give at most a minute.");
}

export const parseCpus = (text: string): number =>
  Number(text) > 0 ? Number(text) : refuse("Give a number such as 2 or 0.5.");

export const parseMemory = (text: string): string =>
  sizeText.safeParse(text).data ?? refuse("Give a size such as 512m or 4g.");

/** A bare name takes its value from this process, and is left out if it has none. */
export function parseVariable(text: string): [string, string][] {
  const [, name, given] = /^([A-Za-z_][\w.-]*)(?:=(.*))?$/s.exec(text) ?? [];
  if (!name)
    refuse(
      "Give NAME=VALUE, or a NAME to pass on. A name starts with a letter or _, and may also hold digits, dots and hyphens.",
    );
  const value = given ?? process.env[name];
  return value === undefined ? [] : [[name, value]];
}
