import { setTimeout as sleep } from "node:timers/promises";
import type { Store } from "../store/store.js";
import type { ServerRow } from "../store/tables.js";
import { unlessAborted } from "../util/signals.js";

const POLL_MS = 200;

export type Peer = Pick<ServerRow, "id" | "url">;

/** A peer owns what the request needs. This is thrown before the request has had any effect. */
export class OwnedByPeerError extends Error {
  constructor(readonly peer: Peer) {
    super(`it is held by the server at ${peer.url}`);
  }
}

/**
 * Tells which servers are alive. With SQLite only this one is, since it holds the data folder's lock. A server id is
 * never reused, so an owner that is found dead stays dead.
 */
export class Servers {
  readonly ownId: string;
  readonly hasPeers: boolean;
  /** Set when this server is stopping and has peers. It then adopts nothing, and hands over what it can. */
  isStopping = false;

  constructor(private readonly store: Store) {
    this.ownId = store.serverId;
    this.hasPeers = store.isShared;
  }

  async peers(): Promise<Peer[]> {
    return this.hasPeers ? (await this.store.servers.all()).filter(({ id }) => id !== this.ownId) : [];
  }

  /** Throws `OwnedByPeerError` if the owner is a peer that is alive. */
  async assertNotOwnedByPeer(owner: string | null): Promise<void> {
    const peer = owner && owner !== this.ownId && (await this.peers()).find(({ id }) => id === owner);
    if (peer) throw new OwnedByPeerError(peer);
  }

  /** A peer that was killed seems alive until its lease ends. This waits until each owner has renewed its lease or lost it. */
  async waitForLeases(things: { owner: string | null }[], signal: AbortSignal): Promise<void> {
    const owners = new Set(things.flatMap(({ owner }) => (owner && owner !== this.ownId ? [owner] : [])));
    if (!this.hasPeers || owners.size === 0) return;
    let unproven = (await this.store.servers.all()).filter(({ id }) => owners.has(id));
    while (unproven.length > 0) {
      await unlessAborted(sleep(POLL_MS), signal);
      const expiries = new Map((await this.store.servers.all()).map(({ id, expires_at }) => [id, expires_at]));
      unproven = unproven.filter(({ id, expires_at }) => expiries.get(id) === expires_at);
    }
  }

  /** Returns the objects whose owners are no longer alive. */
  async orphans<Thing extends { owner: string | null }>(things: Thing[]): Promise<Thing[]> {
    const others = things.filter(({ owner }) => owner !== this.ownId);
    const peers = others.length > 0 ? await this.peers() : [];
    return others.filter(({ owner }) => !peers.some(({ id }) => id === owner));
  }
}
