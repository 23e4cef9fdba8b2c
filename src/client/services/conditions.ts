import { request } from "node:http";
import type { Socket } from "node:net";
import { IMAGE_USER } from "../../channel/messages.js";
import type { ContainerImage } from "../../protocol/containers.js";
import { messageOf } from "../../util/errors.js";
import { ShellyardError } from "../error.js";
import type { CommandLine, ExecOptions, ExecResult } from "../exec.js";
import type { Abortable } from "../transport.js";
import type { OptionNames } from "../unknown-options.js";
import { type BoxServiceState, showEnd } from "./state.js";

/** Every condition that is given must hold. */
export interface Readiness {
  /** This port, or each of these, accepts connections. */
  port?: number | readonly number[] | undefined;
  /** This text is in the service's logs, once or so many `times`. */
  log?: string | RegExp | { text: string | RegExp; times?: number | undefined } | undefined;
  /** A GET of this path gives `status`, or else any from 200 to 399. The port is by default the box's first. */
  http?: string | { path?: string | undefined; port?: number | undefined; status?: number | undefined } | undefined;
  /** The image's HEALTHCHECK passes. */
  healthy?: boolean | undefined;
  /** The service has exited with this code. */
  exit?: number | undefined;
  /** This command exits with 0. */
  command?: CommandLine | undefined;
  /** A minute if absent. */
  timeoutMs?: number | undefined;
}

export const READINESS_OPTIONS: OptionNames<Readiness> = {
  port: true,
  log: true,
  http: true,
  healthy: true,
  exit: true,
  command: true,
  timeoutMs: true,
};

/** What waiting needs of a `Box`. */
export interface Watched {
  ports: readonly number[];
  exec(command: CommandLine, options: ExecOptions): Promise<ExecResult>;
  connect(port: number): Promise<Socket>;
  isPortOpen(port: number, options: Abortable): Promise<boolean>;
  imageConfig(options: Abortable): Promise<ContainerImage>;
  serviceState(options: Abortable): Promise<BoxServiceState>;
}

export interface Attempt extends Abortable {
  service: BoxServiceState | undefined;
  timeoutMs: number;
}

/** Why a condition does not hold, and a sentence with any output that shows it. */
export type Unmet = { reason: string; output?: string };

export type Condition = (attempt: Attempt) => Promise<Unmet | undefined> | Unmet | undefined;

/** A server that accepts a request while it starts may never answer that one. */
const HTTP_TIMEOUT_MS = 5000;

export async function toConditions(box: Watched, wanted: Readiness, options: Abortable): Promise<Condition[]> {
  const { port = [], log, http, healthy, exit, command } = wanted;
  return [
    exit !== undefined && hasExited(exit),
    ...[port].flat().map((each) => isOpen(box, each)),
    log && hasLogged(typeof log === "object" && "text" in log ? log : { text: log }),
    ...(http ? answers(box, typeof http === "string" ? { path: http } : http) : []),
    healthy && (await isHealthy(box, options)),
    command && succeeds(box, command),
  ].filter((condition) => typeof condition === "function");
}

const hasExited =
  (code: number): Condition =>
  ({ service }) =>
    service?.exitCode === code ? undefined : { reason: `it should exit with ${code}` };

const isOpen =
  (box: Watched, port: number): Condition =>
  async ({ signal }) =>
    (await box.isPortOpen(port, { signal })) ? undefined : { reason: `port ${port} is closed` };

const hasLogged =
  ({ text, times = 1 }: { text: string | RegExp; times?: number | undefined }): Condition =>
  ({ service }) => {
    const logs = service?.logs ?? "";
    const count =
      typeof text === "string"
        ? logs.split(text).length - 1
        : [...logs.matchAll(new RegExp(text, `${text.flags.replace("g", "")}g`))].length;
    if (count >= times) return undefined;
    return { reason: count === 0 ? `its logs lack '${text}'` : `its logs have '${text}' ${count} of ${times} times` };
  };

function answers(
  box: Watched,
  { path = "/", port = box.ports[0], status }: Exclude<Readiness["http"], string | undefined>,
) {
  if (!port)
    throw new ShellyardError("waitFor.http needs a port. Give {http: {port}}, or the box's 'ports'.", "no_ports");
  const hasStatus: Condition = async ({ timeoutMs }) => {
    const got = await getStatus(box, port, path, Math.min(timeoutMs, HTTP_TIMEOUT_MS)).catch(messageOf);
    if (typeof got === "string") return { reason: `GET ${path} on port ${port} fails (${got})` };
    return (status ? got === status : got >= 200 && got < 400)
      ? undefined
      : { reason: `GET ${path} on port ${port} gives ${got}` };
  };
  return [isOpen(box, port), hasStatus];
}

async function getStatus(box: Watched, port: number, path: string, timeoutMs: number): Promise<number> {
  const socket = await box.connect(port);
  return new Promise<number>((resolve, reject) => {
    socket.setTimeout(timeoutMs, () => reject(new Error("no answer")));
    request({ path, host: "localhost", port, createConnection: () => socket }, ({ statusCode = 0 }) =>
      resolve(statusCode),
    )
      .on("error", reject)
      .end();
  }).finally(() => socket.destroy());
}

async function isHealthy(box: Watched, options: Abortable): Promise<Condition> {
  const { healthcheck, workdir } = await box.imageConfig(options);
  // Where a server allows no root, it refuses a USER that is only a number, whose group is root's.
  const user = await box.exec(":", { ...options, user: IMAGE_USER }).then(
    () => IMAGE_USER,
    () => undefined,
  );
  if (healthcheck) return succeeds(box, healthcheck, { user, cwd: workdir }, "its HEALTHCHECK");
  throw new ShellyardError(
    "The image has no HEALTHCHECK. Wait for a port, a path, a log line or a command.",
    "invalid_option",
  );
}

const succeeds =
  (
    box: Watched,
    command: CommandLine,
    options: ExecOptions = {},
    name = `'${[command].flat().join(" ")}'`,
  ): Condition =>
  async ({ signal, timeoutMs }) => {
    const { exitCode, stdout, stderr } = await box.exec(command, { ...options, signal, timeoutMs });
    return exitCode === 0
      ? undefined
      : { reason: `${name} exits with ${exitCode}`, output: showEnd("It printed", stdout + stderr) };
  };
