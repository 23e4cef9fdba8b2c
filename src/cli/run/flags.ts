import { InvalidArgumentError } from "commander";
import type { BoxOptions } from "../../client/box-options.js";
import { sizeText } from "../../protocol/common.js";

export interface ServiceFlag extends BoxOptions {
  name: string;
}

export interface RunFlags {
  image?: string;
  include?: string[];
  artifact?: string[];
  artifactDir?: string;
  timeout?: number;
  memory?: string;
  cpus?: number;
  user?: string;
  env?: [string, string][];
  allow?: string[];
  service?: ServiceFlag[];
  snapshot?: string;
  saveSnapshot?: string;
  url?: string;
  apiKey?: string;
}

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

function refuse(advice: string): never {
  throw new InvalidArgumentError(advice);
}

export const repeated =
  <Value>(parse: (text: string) => Value[]) =>
  (text: string, earlier: Value[] = []): Value[] => [...earlier, ...parse(text)];

export function parseDuration(text: string): number {
  const [, amount, unit = "s"] = /^(\d+(?:\.\d+)?)(ms|s|m|h)?$/.exec(text) ?? [];
  return Math.ceil(Number(amount) * (UNIT_MS[unit] ?? 0)) || refuse("Give a time such as 90s, 10m or 2h.");
}

export const parseCpus = (text: string): number =>
  Number(text) > 0 ? Number(text) : refuse("Give a number such as 2 or 0.5.");

export const parseMemory = (text: string): string =>
  sizeText.safeParse(text).data ?? refuse("Give a size such as 512m or 4g.");

/** A bare name takes its value from this process, and is left out if it has none. */
export function parseVariable(text: string): [string, string][] {
  const [, name, given] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(text) ?? [];
  if (!name) refuse("Give NAME=VALUE, or a NAME to pass on.");
  const value = given ?? process.env[name];
  return value === undefined ? [] : [[name, value]];
}

/** Only a comma before a known key separates, so values may hold commas. */
export function parseService(text: string): ServiceFlag {
  const [first = "", ...rest] = text.split(/,(?=(?:port|env|arg|log|ready|wait)=)/);
  const [, name, image] = /^([A-Za-z][\w.-]*)=([^\s,]+)$/.exec(first) ?? [];
  const all = (key: string) => rest.flatMap((part) => (part.startsWith(`${key}=`) ? part.slice(key.length + 1) : []));
  const ports = all("port").map(Number);
  if (!name || ports.length === 0 || !ports.every((port) => Number.isInteger(port) && port > 0 && port < 65_536))
    refuse("Give NAME=IMAGE,port=PORT, and then any of port=, env=, arg=, log=, ready= and wait=.");
  return {
    name,
    image,
    ports,
    env: Object.fromEntries(all("env").flatMap(parseVariable)),
    service: all("arg").length > 0 ? { command: all("arg") } : true,
    waitFor: { log: all("log").at(-1), command: all("ready").at(-1), timeoutMs: all("wait").map(parseDuration).at(-1) },
  };
}
