import type { BoxFile } from "../../client/files/pack-path.js";
import type { Readiness } from "../../client/services/conditions.js";
import { parseLinkPort, port as portNumber } from "../../protocol/service.js";
import { parseDuration, parseVariable, refuse } from "../flag-values.js";
import { warn } from "../print.js";

export interface ServiceFlag {
  name: string;
  /** An image, or a folder to build if it starts with a dot. */
  image: string;
  /** Each is reached as `port`, and listens on `targetPort`. */
  ports: { port: number; targetPort: number }[];
  env: Record<string, string>;
  command: string[] | undefined;
  files: BoxFile[];
  links: string[];
  waitFor: Readiness;
}

/**
 * Only a comma before one of these begins a part, so values may hold commas. Some are also common inside values, such
 * as `file=` in Java's options, and count only with the form of their own value.
 */
const PARTS = [
  "(port|env|arg|log|ready|wait)=",
  "file=[^,]+:/",
  "http=/",
  "(link=[A-Za-z][\\w.-]*|healthy=true|(times|exit)=\\d+)(,|$)",
];
const SEPARATOR = new RegExp(`,(?=${PARTS.join("|").replaceAll("(", "(?:")})`);

const USAGE =
  "Give NAME=IMAGE,port=PORT, and then any of port=, env=, arg=, file=LOCAL:/PATH, link=NAME, log=, times=N, http=/PATH, healthy=true, exit=N, ready= and wait=.";

export function parseService(text: string): ServiceFlag {
  const [first = "", ...rest] = text.split(SEPARATOR);
  const [, name, image] = /^([A-Za-z][\w.-]*)=([^\s,]+)$/.exec(first) ?? [];
  const all = (key: string) => rest.flatMap((part) => (part.startsWith(`${key}=`) ? part.slice(key.length + 1) : []));
  const last = (key: string) => all(key).at(-1);
  const [log, times, exit] = [last("log"), last("times"), last("exit")];
  const ports = all("port").map(parseLinkPort);
  const arePortsValid = ports.flatMap(Object.values).every((each) => portNumber.safeParse(each).success);
  if (
    !name ||
    !image ||
    !arePortsValid ||
    (ports.length === 0 && !exit) ||
    !/^\d*$/.test(`${exit ?? ""}${times ?? ""}`)
  )
    refuse(USAGE);
  if (times && !log) refuse("times= counts the text of log=. Give that too.");
  for (const part of rest) warnOfStrayKey(name, part);

  return {
    name,
    image,
    ports,
    env: Object.fromEntries(all("env").flatMap(parseVariable)),
    command: all("arg").length > 0 ? all("arg") : undefined,
    files: all("file").map(parseFile),
    links: all("link"),
    waitFor: {
      port: exit ? undefined : ports.map(({ targetPort }) => targetPort),
      log: log && { text: log, times: Number(times ?? 1) },
      http: last("http"),
      healthy: last("healthy") !== undefined,
      exit: exit ? Number(exit) : undefined,
      command: last("ready"),
      timeoutMs: all("wait").map(parseDuration).at(-1),
    },
  };
}

function parseFile(text: string): BoxFile {
  const [, source = "", target = "", mode] = /^(.+):(\/[^:,]*)(?::([0-7]{3,4}))?$/s.exec(text) ?? refuse(USAGE);
  return { source, target, mode: mode ? Number.parseInt(mode, 8) : undefined };
}

function warnOfStrayKey(service: string, part: string): void {
  const [, stray] = /,([a-z]+)=/.exec(part) ?? [];
  const [key] = part.split("=");
  if (stray)
    warn(
      `In the service ${service}, ',${stray}=' begins no part, so it belongs to the value of ${key}=. See 'shellyard run --help'.`,
    );
}
