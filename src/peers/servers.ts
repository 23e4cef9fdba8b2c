import type { Store } from "../store/store.js";
import type { ServerRow } from "../store/tables.js";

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

  /** Returns the objects whose owners are no longer alive. */
  async orphans<Thing extends { owner: string | null }>(things: Thing[]): Promise<Thing[]> {
    const others = things.filter(({ owner }) => owner !== this.ownId);
    const peers = others.length > 0 ? await this.peers() : [];
    return others.filter(({ owner }) => !peers.some(({ id }) => id === owner));
  }
}
