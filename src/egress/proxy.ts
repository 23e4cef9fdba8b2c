import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { Duplex } from "node:stream";
import { TLSSocket } from "node:tls";
import type { Refusal } from "../protocol/containers.js";
import { type DomainRule, formatTarget, matches, parseTarget, type Target } from "../protocol/domains.js";
import type { ApiError } from "../protocol/errors.js";
import { splice } from "../util/streams.js";
import type { Authority } from "./authority.js";
import type { Dialer } from "./dialer.js";
import { forward } from "./proxy-request.js";
import { RefusalError, refusal, unreachable } from "./refusal.js";
import { type Secret, SecretSwap } from "./secret-swap.js";

/** What one sandbox may reach. */
export interface Grant {
  rules: DomainRule[];
  allowsAllPublic?: boolean;
  secrets: Secret[];
  onRefusal(refusal: Refusal): void;
}

interface Connection {
  grant: Grant;
  /** The requests that have come and are not yet answered. */
  queue?: { length: number; last: Promise<void> };
  /** Set inside a tunnel to a secret's domain, where every request must be for that domain. */
  inside?: { target: Target; isSecure: boolean };
}

const TLS_HANDSHAKE = 0x16;

/** The most requests that may wait on one connection. apt pipelines ten. */
const MAX_PIPELINED = 32;

/** An HTTP proxy for connections that arrive over sandboxes' channels. It listens on no port. */
export class EgressProxy {
  private readonly connections = new WeakMap<object, Connection>();
  private readonly http = createServer({ requireHostHeader: false });

  constructor(
    private readonly dialer: Dialer,
    private readonly authority: Authority,
  ) {
    this.http.on("request", (request, response) => this.inOrder(request, response));
    this.http.on("connect", (request, socket, head) => this.onConnect(request, socket, head));
  }

  serve(socket: Duplex, grant: Grant): void {
    this.accept(socket, { grant });
  }

  private accept(socket: Duplex, connection: Connection): void {
    this.connections.set(socket, connection);
    this.http.emit(
      "connection",
      socket.on("error", () => {}),
    );
  }

  /** One exchange at a time, so that the limit on a sandbox's connections also bounds those that it causes. */
  private inOrder(request: IncomingMessage, response: ServerResponse): void {
    const { socket } = request;
    const connection = this.connections.get(socket) as Connection;
    connection.queue ??= { length: 0, last: Promise.resolve() };
    const { queue } = connection;
    if (++queue.length > MAX_PIPELINED) socket.destroy();
    queue.last = queue.last.then(async () => {
      if (!socket.destroyed) await this.onRequest(request, response);
      queue.length--;
    });
  }

  private async onRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { grant, inside } = this.connections.get(request.socket) as Connection;
    const [, authority = "", rest = ""] = /^http:\/\/([^/?#]*)(.*)$/i.exec(request.url ?? "") ?? [];
    const [host, path] = inside
      ? [request.headers.host ?? "", request.url ?? ""]
      : [authority, rest.startsWith("/") ? rest : `/${rest}`];
    const isSecure = inside?.isSecure ?? false;
    const target = parseTarget(host, isSecure ? 443 : 80);
    const secrets = target ? secretsFor(grant, target) : [];
    const swap = secrets.length > 0 ? new SecretSwap(secrets) : undefined;
    try {
      this.assertAllowed(grant, host, target);
      if (inside) assertSameHost(request, inside.target, target);
      const dialSecurely = async () => ({ socket: await this.dialer.connectTls(target), prefix: "", headers: {} });
      await forward({
        request,
        response,
        host,
        path,
        swap,
        isSecure,
        dial: isSecure ? dialSecurely : () => this.dialer.routeHttp(target),
      });
    } catch (thrown) {
      if (response.headersSent) return void response.destroy();
      const { status, reason, body } = answerFor(grant, host, target, thrown);
      response
        .writeHead(status, reason, { "content-type": "text/plain", connection: "close" })
        .end(swap?.scrub(body) ?? body);
    }
  }

  private async onConnect(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const { grant, inside } = this.connections.get(socket) as Connection;
    const authority = request.url ?? "";
    const target = parseTarget(authority);
    if (head.length > 0) socket.unshift(head);
    try {
      this.assertAllowed(grant, authority, target);
      if (inside) throw refusal("A tunnel cannot be opened inside another.");
      const upstream = secretsFor(grant, target).length > 0 ? undefined : await this.dialer.connect(target);
      socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
      if (upstream) splice(socket, upstream);
      else this.intercept(socket, grant, target).catch(() => socket.destroy());
    } catch (thrown) {
      const { status, reason, body } = answerFor(grant, authority, target, thrown);
      socket
        .end(
          `HTTP/1.1 ${status} ${reason}\r\ncontent-length: ${Buffer.byteLength(body)}\r\nconnection: close\r\n\r\n${body}`,
        )
        .resume();
    }
  }

  private assertAllowed(grant: Grant, authority: string, target: Target | undefined): asserts target is Target {
    if (!target) throw refusal(`'${shown(authority)}' is not a valid host and port.`);
    if (grant.rules.some((rule) => matches(rule, target))) return;
    // The dialer refuses private addresses, except those of internal hosts, which must therefore be named.
    if (grant.allowsAllPublic && !this.dialer.isInternal(target)) return;
    const message = `${formatTarget(target)} is not in the allowed_domains of this container's network_policy.`;
    throw refusal(message, "allowed_domains");
  }

  private async intercept(socket: Duplex, grant: Grant, target: Target): Promise<void> {
    const secureContext = await this.authority.buildContext(target.host);
    await once(socket, "readable");
    const first: Buffer | null = socket.read();
    if (!first) return void socket.destroy();
    socket.unshift(first);

    const isSecure = first[0] === TLS_HANDSHAKE;
    // A stream of its own, since the HTTP server has already had this one.
    const inner = Duplex.from({ readable: socket, writable: socket }).on("error", () => {});
    const served = isSecure
      ? new TLSSocket(inner, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] })
      : inner;
    this.accept(served, { grant, inside: { target, isSecure } });
  }
}

const secretsFor = ({ secrets }: Grant, target: Target): Secret[] =>
  secrets.filter(({ rule }) => matches(rule, target));

/** Makes a host name from a sandbox safe to put in a status line and a log. */
const shown = (authority: string): string => authority.slice(0, 300).replace(/[^\x21-\x7e]/g, "?");

/** The tunnel, the TLS name and `Host` must all name one host, or a shared server could hand the secret to another. */
function assertSameHost({ socket, url }: IncomingMessage, tunnel: Target, host: Target): void {
  const { servername } = socket as { servername?: string | false | null };
  const tlsName = servername ? parseTarget(servername, tunnel.port)?.host : tunnel.host;
  if (formatTarget(host) !== formatTarget(tunnel) || tlsName !== tunnel.host || !url?.startsWith("/")) {
    throw refusal(
      `A request in a tunnel to ${formatTarget(tunnel)} must be for that host, in its TLS name and its Host header.`,
    );
  }
}

/** Clients show a refused tunnel's status line and not its body, so the domain is in both. */
function answerFor(grant: Grant, authority: string, target: Target | undefined, thrown: unknown) {
  const error: ApiError = unreachable(target ?? { host: shown(authority), port: 0 }, thrown);
  const isRefusal = error instanceof RefusalError;
  if (isRefusal) grant.onRefusal({ host: shown(authority), reason: error.message, fix: error.fix });
  const reason = `Shellyard ${isRefusal ? "refused" : "could not reach"} ${shown(authority)}`;
  return { status: error.status, reason, body: `[shellyard] ${error.message}\n` };
}
