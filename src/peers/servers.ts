import type { Store } from "../store/store.js";
import type { ServerRow } from "../store/tables.js";

export type Peer = Pick<ServerRow, "id" | "url">;

/** What a request needs is another server's. It is thrown before the request has had any effect. */
export class OwnedByPeerError extends Error {
  constructor(readonly peer: Peer) {
    super(`it is held by the server at ${peer.url}`);
  }
}

/**
 * Which owners are alive. With SQLite only this server is, since it holds the data folder's lock. An id is never used
 * twice, so an owner that was read first and is found dead here stays dead.
 */
export class Servers {
  readonly ownId: string;
  readonly hasPeers: boolean;
  /** Set when this one of several is stopping. It then adopts nothing, and hands over what it can. */
  isStopping = false;

  constructor(private readonly store: Store) {
    this.ownId = store.serverId;
    this.hasPeers = store.isShared;
  }

  async peers(): Promise<Peer[]> {
    return this.hasPeers ? (await this.store.servers.all()).filter(({ id }) => id !== this.ownId) : [];
  }

  /** Resolves if the owner is this server, or none that lives. */
  async assertNotOwnedByPeer(owner: string | null): Promise<void> {
    const peer = owner && owner !== this.ownId && (await this.peers()).find(({ id }) => id === owner);
    if (peer) throw new OwnedByPeerError(peer);
  }

  /** Those of the things whose owners have gone. */
  async orphans<Thing extends { owner: string | null }>(things: Thing[]): Promise<Thing[]> {
    const others = things.filter(({ owner }) => owner !== this.ownId);
    const peers = others.length > 0 ? await this.peers() : [];
    return others.filter(({ owner }) => !peers.some(({ id }) => id === owner));
  }
}
