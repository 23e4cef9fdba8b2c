import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls, createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { formatTarget, matches, type Target } from "../protocol/domains.js";
import { SettingsError } from "../settings/load.js";
import type { Settings } from "../settings/schema.js";
import { messageOf } from "../util/errors.js";
import { blockedReason, ownAddresses } from "./addresses.js";
import { refusal, unreachable } from "./refusal.js";

const CONNECT_TIMEOUT_MS = 15_000;
const MAX_TRIES_PER_FAMILY = 3;

export type Resolve = (host: string) => Promise<string[]>;

const systemResolve: Resolve = async (host) => (await lookup(host, { all: true })).map(({ address }) => address);

/** A connection on which to send one plain HTTP request. */
export interface HttpRoute {
  socket: Socket;
  /** What goes before the path, and in the headers, if the other end is a proxy. */
  prefix: string;
  headers: Record<string, string>;
}

/**
 * Makes the connections to hosts that a sandbox or a caller names. It resolves a name once, checks the addresses, and dials
 * only those. Internal hosts are exempt, and so are names that the outbound proxy resolves.
 */
export class Dialer {
  /** The company's certificates, as PEM. Sandboxes must trust them too. */
  readonly extraCertificates: string;
  private readonly proxy: URL | undefined;
  private readonly trust: SecureContext | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly resolve = systemResolve,
  ) {
    this.proxy = settings.outbound_proxy ? new URL(settings.outbound_proxy) : undefined;
    this.extraCertificates = settings.outbound_ca ? readCertificates(settings.outbound_ca) : "";
    this.trust = this.extraCertificates
      ? createSecureContext({ ca: [...rootCertificates, this.extraCertificates] })
      : undefined;
  }

  isInternal(target: Target): boolean {
    return this.settings.internal_hosts.some(({ rule }) => matches(rule, target));
  }

  connect(target: Target): Promise<Socket> {
    return this.reach(target, (proxy, host) => this.tunnel(proxy, { ...target, host }));
  }

  /** Resolves once the certificate has been verified for the target's name. */
  async connectTls(target: Target): Promise<Socket> {
    return this.secure(await this.connect(target), target.host).catch((error) => {
      throw unreachable(target, error);
    });
  }

  /** Proxies seldom tunnel to port 80, and route plain requests by name. */
  async routeHttp(target: Target): Promise<HttpRoute> {
    const via = { prefix: "", headers: {} };
    const socket = await this.reach(target, (proxy) => {
      Object.assign(via, { prefix: `http://${formatTarget(target)}`, headers: proxyHeaders(proxy) });
      return this.connectToProxy(proxy);
    });
    return { socket, ...via };
  }

  private async reach(target: Target, viaProxy: (proxy: URL, host: string) => Promise<Socket>): Promise<Socket> {
    const { proxy, settings } = this;
    try {
      const internal = settings.internal_hosts.find(({ rule }) => matches(rule, target));
      if (internal)
        return await connectToAny(internal.address ? [internal.address] : await this.resolve(target.host), target.port);
      if (proxy && settings.outbound_proxy_resolves && !isIP(target.host)) return await viaProxy(proxy, target.host);
      const addresses = await this.publicAddresses(target);
      return await (proxy ? viaProxy(proxy, addresses[0] ?? "") : connectToAny(addresses, target.port));
    } catch (error) {
      throw unreachable(target, error);
    }
  }

  private async publicAddresses(target: Target): Promise<string[]> {
    const addresses = isIP(target.host) ? [target.host] : await this.resolve(target.host);
    const own = ownAddresses();
    const objection = addresses.map((address) => blockedReason(address, own)).find(Boolean);
    if (!objection) return addresses.toSorted((a, b) => isIP(a) - isIP(b));
    throw refusal(
      `${formatTarget(target)} is not on the public internet (${objection} address). The operator can allow it with internal_hosts.`,
      "internal_hosts",
    );
  }

  private async tunnel(proxy: URL, target: Target): Promise<Socket> {
    const socket = await this.connectToProxy(proxy);
    const path = formatTarget(target);
    const asking = request({
      method: "CONNECT",
      path,
      headers: { host: path, ...proxyHeaders(proxy) },
      createConnection: () => socket,
    });
    const [answer, , head] = await waitForEvent(socket, asking.on("error", () => {}).end(), "connect");
    if (answer.statusCode === 200) {
      if (head.length > 0) socket.unshift(head);
      return socket;
    }
    socket.destroy();
    throw new Error(`the outbound proxy answered ${answer.statusCode}`);
  }

  private async connectToProxy({ hostname, port, protocol }: URL): Promise<Socket> {
    const host = hostname.replace(/^\[|\]$/g, "");
    const socket = await connectToAny([host], Number(port) || (protocol === "https:" ? 443 : 80));
    return protocol === "https:" ? this.secure(socket, host) : socket;
  }

  private async secure(socket: Socket, host: string): Promise<Socket> {
    const servername = isIP(host) ? undefined : host;
    const secured = connectTls({
      socket,
      host,
      servername,
      secureContext: this.trust,
      rejectUnauthorized: true,
      ALPNProtocols: ["http/1.1"],
    });
    await waitForEvent(secured, secured, "secureConnect");
    return secured;
  }
}

async function connectToAny(addresses: string[], port: number): Promise<Socket> {
  let failure: unknown = new Error("it has no address");
  // A few of each family are tried, in the order given, since this machine may have only one of them.
  const tries = new Map<number, number>();
  for (const host of addresses) {
    const tried = tries.get(isIP(host)) ?? 0;
    if (tried === MAX_TRIES_PER_FAMILY) continue;
    tries.set(isIP(host), tried + 1);
    const socket = connect({ host, port, noDelay: true, keepAlive: true, allowHalfOpen: true });
    try {
      await waitForEvent(socket, socket, "connect");
      return socket;
    } catch (error) {
      failure = error;
    }
  }
  throw failure;
}

/** Waits a bounded time for an event, and gives the socket up if it does not come. */
async function waitForEvent(socket: Socket, emitter: NodeJS.EventEmitter, event: string) {
  socket.on("error", () => {});
  const timer = setTimeout(() => socket.destroy(new Error("it did not answer in time")), CONNECT_TIMEOUT_MS);
  try {
    return await once(emitter, event);
  } catch (error) {
    socket.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

function proxyHeaders({ username, password }: URL): Record<string, string> {
  const login = Buffer.from(decodeURIComponent(`${username}:${password}`)).toString("base64");
  return username ? { "proxy-authorization": `Basic ${login}` } : {};
}

function readCertificates(path: string): string {
  try {
    const certificates = readFileSync(path, "utf8").match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
    if (!certificates) throw new Error("it holds none");
    return certificates.join("\n");
  } catch (error) {
    throw new SettingsError(`outbound_ca: ${path} cannot be read as PEM certificates: ${messageOf(error)}.`);
  }
}
