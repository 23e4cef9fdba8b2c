import { once } from "node:events";
import { type ClientRequest, type IncomingHttpHeaders, type OutgoingHttpHeaders, request } from "node:http";
import { connect, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiError, errors } from "../protocol/errors.js";
import { seal, unseal } from "../util/seal.js";
import { withTimeout } from "../util/signals.js";
import type { Lease } from "./lease.js";
import { OwnedByPeerError, type Peer } from "./servers.js";

export const PEER_HEADER = "x-shellyard-peer";
const CONNECT_TIMEOUT_MS = 2000;
const RETRY_PAUSE_MS = 100;
const TOKEN_LIFETIME_MS = 600_000;

/**
 * The status with which a server declines a request for an object that it does not own. The sender then looks for the
 * owner again.
 */
export const MISDIRECTED = 421;

export const misdirected = () => new ApiError(MISDIRECTED, "misdirected", "This server does not hold that.");

export const isDeclinedByPeer = (errorCode: unknown): boolean =>
  errorCode === "misdirected" || errorCode === "server_stopping";

/** The peer has not taken the request, so it is safe to send again. */
export class PeerDeclinedError extends Error {}

/** Shows that a request comes from another server of this installation. */
interface PeerToken {
  to: string;
  until: number;
  /** For the servers' own requests, which have no key. */
  tenant?: string | undefined;
}

export interface PeersOptions {
  serverId: string;
  secret: string;
  lease: Lease | undefined;
  /** Long enough for a dead owner's lease to end, or a stopping one to let go. */
  retryForMs: number;
}

/** Connects to peers, and proves to them that a request comes from this installation. */
export class Peers {
  constructor(private readonly options: PeersOptions) {}

  get ownId(): string {
    return this.options.serverId;
  }

  /**
   * Runs `here`. If that throws `OwnedByPeerError`, `forward` takes the work to that peer. While the owner cannot be reached
   * it tries both again, since the work becomes this server's or a third one's when the owner's lease ends.
   */
  async runAtOwner<Result>(
    here: () => Promise<Result>,
    forward: (peer: Peer) => Promise<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    for (const giveUpAt = Date.now() + this.options.retryForMs; ; await sleep(RETRY_PAUSE_MS)) {
      let peer: Peer;
      try {
        return await here();
      } catch (error) {
        if (!(error instanceof OwnedByPeerError)) throw error;
        peer = error.peer;
      }
      try {
        return await forward(peer);
      } catch (error) {
        if (!(error instanceof PeerDeclinedError)) throw error;
        signal?.throwIfAborted();
        if (Date.now() > giveUpAt) throw errors.peerUnreachable(peer.url);
      }
    }
  }

  /** Each request has a connection of its own, since a failure on a kept one would not show whether it had arrived. */
  async connect({ id, url }: Peer): Promise<Socket> {
    const { hostname, port } = new URL(url);
    const host = hostname.replace(/^\[|\]$/g, "");
    const socket = connect({ host, port: Number(port || 80), noDelay: true }).on("error", () => {});
    await withTimeout(CONNECT_TIMEOUT_MS, once(socket, "connect"), () => new Error("timed out")).catch(() => {
      socket.destroy();
      throw new PeerDeclinedError();
    });
    // A machine that dies closes no connection, so close it when the peer's lease ends. The first renewal is skipped,
    // because it may have begun before the peer joined.
    let renewals = 0;
    const watch = (liveIds: string[]) => {
      if (renewals++ > 0 && !liveIds.includes(id)) socket.destroy(new Error("its lease has ended"));
    };
    this.options.lease?.on("renewed", watch);
    return socket.on("close", () => this.options.lease?.off("renewed", watch));
  }

  /** A request whose body is still to be written. */
  async request(
    peer: Peer,
    method: string,
    path: string,
    headers: OutgoingHttpHeaders,
    tenant?: string,
  ): Promise<ClientRequest> {
    const socket = await this.connect(peer);
    const all = { host: "localhost", connection: "close", ...headers, ...this.tokenHeader(peer, tenant) };
    return request({ method, path, headers: all, createConnection: () => socket }).on("error", () => {});
  }

  tokenHeader({ id }: Pick<Peer, "id">, tenant?: string): Record<string, string> {
    const token: PeerToken = { to: id, until: Date.now() + TOKEN_LIFETIME_MS, tenant };
    return { [PEER_HEADER]: seal(this.tokenSecret, token) };
  }

  /** Returns the peer's token, or nothing if the request comes from a client. */
  readToken(headers: IncomingHttpHeaders): PeerToken | undefined {
    const sealed = headers[PEER_HEADER];
    if (typeof sealed !== "string") return undefined;
    const token = unseal<PeerToken>(this.tokenSecret, sealed);
    if (!token || token.until < Date.now()) throw errors.badKey();
    if (token.to !== this.ownId) throw misdirected();
    return token;
  }

  /** Derived from the installation's secret, so that nothing sealed for a client can pass for a token. */
  private get tokenSecret(): string {
    return `peer:${this.options.secret}`;
  }
}
