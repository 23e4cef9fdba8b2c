import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type Docker from "dockerode";
import { sshOptions } from "./ssh.js";

const DEFAULT_HOST = process.platform === "win32" ? "npipe:////./pipe/docker_engine" : "unix:///var/run/docker.sock";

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

export function clientOptions({ host, tlsDir }: Endpoint): Docker.DockerOptions {
  const socketPath = /^(?:unix|npipe):\/\/(.+)/.exec(host)?.[1];
  if (socketPath) return { socketPath };
  const url = new URL(host.includes("://") ? host : `tcp://${host}`);
  const address = { socketPath: undefined, host: url.hostname, port: url.port };
  if (url.protocol === "ssh:") return { ...address, ...sshOptions(url) };
  if (!tlsDir) return { ...address, protocol: "http", port: url.port || 2375 };
  const [ca, cert, key] = ["ca", "cert", "key"].map((name) => readFileSync(join(tlsDir, `${name}.pem`)));
  return { ...address, protocol: "https", port: url.port || 2376, ca, cert, key };
}
