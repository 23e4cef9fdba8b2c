import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { type Duplex, Readable } from "node:stream";
import { rootCertificates } from "node:tls";
import { PROXY_PORT, type SupervisorConfig } from "../../channel/messages.js";
import { attempt, errnoError } from "../errors.js";

/** Time for a server to come back, or to get to a connection that is behind many others. */
const MAX_WAIT_MS = 60_000;

const SYSTEM_BUNDLES = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const TRUST_VARIABLES = [
  "SSL_CERT_FILE",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "PIP_CERT",
  "GIT_SSL_CAINFO",
  "NODE_EXTRA_CA_CERTS",
];

const bundleFile = ({ stateDir }: SupervisorConfig): string => `${stateDir}/certificates.pem`;
const aptFile = ({ stateDir }: SupervisorConfig): string => `${stateDir}/apt.conf`;

/** Adds the variables that make programs use the proxy and trust its certificates. */
export function withProxy(config: SupervisorConfig, env: Record<string, string>): Record<string, string> {
  const url = `http://127.0.0.1:${PROXY_PORT}`;
  const nodeOptions = env.NODE_OPTIONS ?? config.env.NODE_OPTIONS ?? "";
  return {
    ...env,
    ...Object.fromEntries(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map((name) => [name, url])),
    ...Object.fromEntries(TRUST_VARIABLES.map((name) => [name, bundleFile(config)])),
    APT_CONFIG: aptFile(config),
    NODE_OPTIONS: `--require=${config.toolsDir}/node-proxy.cjs ${nodeOptions}`.trim(),
  };
}

/** Writes a bundle of the image's own certificates and the server's. */
export function trust(config: SupervisorConfig, certificates: string): void {
  const system =
    SYSTEM_BUNDLES.map((file) => attempt(() => readFileSync(file, "utf8"))).find(Boolean) ??
    rootCertificates.join("\n");
  writeFileSync(`${bundleFile(config)}.new`, `${system}\n${certificates}\n`);
  renameSync(`${bundleFile(config)}.new`, bundleFile(config));
  writeFileSync(aptFile(config), `Acquire::https::CaInfo "${bundleFile(config)}";\n`);
}

/**
 * The sandbox's one way out: a port on its loopback, whose connections the server takes over the channel. It decides
 * nothing. Only the server can open a stream, so it is sent one byte for each connection that waits.
 */
export class ProxyPort {
  private readonly waiting = new Map<Socket, NodeJS.Timeout>();
  private announcements: Readable | undefined;

  constructor(config: SupervisorConfig) {
    if (!config.toolsDir) return;
    createServer({ pauseOnConnect: true, allowHalfOpen: true, noDelay: true }, (socket) => this.hold(socket))
      .on("error", () => {})
      .listen(PROXY_PORT, "127.0.0.1");
  }

  announce(): Readable {
    this.announcements?.push(null);
    this.announcements = new Readable({ read() {} });
    this.announcements.push(Buffer.alloc(this.waiting.size));
    return this.announcements;
  }

  /** Joins the connection that has waited longest to a stream of the channel. */
  handOver(stream: Duplex): Readable {
    const [socket] = this.waiting.keys();
    if (!socket) throw errnoError("ENOTCONN", "No connection is waiting");
    this.release(socket);
    stream.pipe(socket);
    stream.on("close", () => socket.destroySoon());
    return socket;
  }

  private hold(socket: Socket): void {
    socket.on("error", () => {});
    const giveUp = () => {
      this.release(socket);
      socket.destroy();
    };
    this.waiting.set(socket, setTimeout(giveUp, MAX_WAIT_MS));
    this.announcements?.push(Buffer.alloc(1));
  }

  private release(socket: Socket): void {
    clearTimeout(this.waiting.get(socket));
    this.waiting.delete(socket);
  }
}
