import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import Docker from "dockerode";
import { ApiError, errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { withTimeout } from "../../util/signals.js";

const DEFAULT_HOST = process.platform === "win32" ? "npipe:////./pipe/docker_engine" : "unix:///var/run/docker.sock";
const CALL_TIMEOUT_MS = 120_000;

export interface Endpoint {
  host: string;
  /** Holds ca.pem, cert.pem and key.pem. */
  tlsDir?: string | undefined;
}

const readJson = <Content>(path: string): Content | undefined =>
  existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : undefined;

/** Finds the engine as the Docker CLI does: DOCKER_HOST, then DOCKER_CONTEXT, then the current context. */
export function resolveEndpoint(env: NodeJS.ProcessEnv): Endpoint {
  const configDir = env.DOCKER_CONFIG || join(homedir(), ".docker");
  if (env.DOCKER_HOST) {
    return { host: env.DOCKER_HOST, tlsDir: env.DOCKER_TLS_VERIFY ? env.DOCKER_CERT_PATH || configDir : undefined };
  }
  const context =
    env.DOCKER_CONTEXT || readJson<{ currentContext?: string }>(join(configDir, "config.json"))?.currentContext;
  if (!context || context === "default") return { host: DEFAULT_HOST };

  const folder = createHash("sha256").update(context).digest("hex");
  const meta = readJson<{ Endpoints: { docker: { Host: string } } }>(
    join(configDir, "contexts/meta", folder, "meta.json"),
  );
  if (!meta) throw new Error(`The Docker context '${context}' does not exist. Choose one with 'docker context use'.`);
  const tlsDir = join(configDir, "contexts/tls", folder, "docker");
  return { host: meta.Endpoints.docker.Host, tlsDir: existsSync(tlsDir) ? tlsDir : undefined };
}

function clientOptions({ host, tlsDir }: Endpoint): Docker.DockerOptions {
  const socketPath = /^(?:unix|npipe):\/\/(.+)/.exec(host)?.[1];
  if (socketPath) return { socketPath };
  const url = new URL(host.includes("://") ? host : `tcp://${host}`);
  const address = { socketPath: undefined, host: url.hostname, port: url.port };
  if (url.protocol === "ssh:") {
    return { ...address, protocol: "ssh", username: url.username, sshOptions: { agent: process.env.SSH_AUTH_SOCK } };
  }
  if (!tlsDir) return { ...address, protocol: "http", port: url.port || 2375 };
  const [ca, cert, key] = ["ca", "cert", "key"].map((name) => readFileSync(join(tlsDir, `${name}.pem`)));
  return { ...address, protocol: "https", port: url.port || 2376, ca, cert, key };
}

export const statusOf = (error: unknown): number | undefined => (error as { statusCode?: number }).statusCode;

/** For `.catch`: the given answers of the engine mean that there is nothing to do. */
export const ignoring =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!statuses.includes(statusOf(error) ?? 0)) throw error;
  };

/** A Docker engine. No API version is pinned, so each engine speaks its own. */
export class Engine {
  readonly host: string;
  readonly docker: Docker;

  constructor(endpoint: Endpoint) {
    this.host = endpoint.host;
    this.docker = new Docker(clientOptions(endpoint));
  }

  /** Bounds short work on the engine, and puts its failure into words. */
  async call<Result>(work: Promise<Result>): Promise<Result> {
    try {
      return await withTimeout(CALL_TIMEOUT_MS, work, () => errors.engineUnavailable(this.host, "timed out"));
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** Resolves once the engine is listening for the container's end, with the function that waits for it. */
  async waitForRemoval(id: string): Promise<() => Promise<{ StatusCode: number }>> {
    const request = {
      path: `/containers/${id}/wait?`,
      options: { _query: { condition: "removed" } },
      method: "POST",
      isStream: true,
      statusCodes: { 200: true },
    };
    const body = await new Promise<Readable>((resolve, reject) =>
      this.docker.modem.dial(request, (error, stream) => (error ? reject(error) : resolve(stream as Readable))),
    );
    return () => json(body) as Promise<{ StatusCode: number }>;
  }

  explain(error: unknown): unknown {
    if (error instanceof ApiError) return error;
    if (statusOf(error)) return errors.sandboxFailed(`Docker answered ${messageOf(error).trim()}`);
    return error instanceof Error && "code" in error ? errors.engineUnavailable(this.host, error) : error;
  }
}
