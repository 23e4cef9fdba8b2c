import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { openPostgres, PostgresDatabase } from "../store/database/postgres.js";
import { ServerStore } from "../store/server-store.js";
import type { Database } from "../store/tables.js";
import { messageOf } from "../util/errors.js";
import { waitAtMost } from "../util/signals.js";

const RENEWALS_PER_LEASE = 5;

export interface LeaseOptions {
  /** The server's main database. Its connections are dropped when the lease's own connections prove dead. */
  db: Database;
  serverId: string;
  leaseMs: number;
  log: Logger;
}

/** This server's right to what it owns. Once it is `lost`, others may hold that, and this process must end at once. */
export class Lease extends EventEmitter<{ lost: [reason: string]; renewed: [liveIds: string[]] }> {
  private renewal: NodeJS.Timeout | undefined;
  private expiry: NodeJS.Timeout | undefined;
  private isHeld = false;
  private renewedAt = 0;
  private readonly unanswered = new Set<Promise<unknown>>();
  private readonly store: ServerStore;

  /** A lease has connections of its own, so that a renewal waits neither for other queries nor for an earlier renewal. */
  static async open(url: string, options: LeaseOptions): Promise<Lease> {
    // After a silent failover each idle connection would cost one renewal, so only one is kept.
    const limits = { connections: RENEWALS_PER_LEASE, idleConnections: 1, queryTimeoutMs: options.leaseMs };
    return new Lease(await openPostgres(url, limits), options);
  }

  private constructor(
    private readonly db: PostgresDatabase,
    private readonly options: LeaseOptions,
  ) {
    super();
    this.store = new ServerStore(db);
    this.setMaxListeners(0);
  }

  async take(url: string): Promise<void> {
    const { serverId, leaseMs } = this.options;
    await this.store.join(serverId, url, leaseMs);
    this.isHeld = true;
    this.expireIn(leaseMs);
    this.renewal = setInterval(() => this.renew(), leaseMs / RENEWALS_PER_LEASE);
    void this.renew();
  }

  async giveUp(): Promise<void> {
    this.stop();
    // If this fails, the lease runs out by itself.
    await waitAtMost(this.store.leave(this.options.serverId).catch(() => {}));
    await this.db.destroy();
  }

  private async renew(): Promise<void> {
    const { serverId, leaseMs, log } = this.options;
    const askedAt = performance.now();
    try {
      const liveIds = await this.db.connection().execute((connection) => this.sendRenewal(connection, askedAt));
      if (!this.isHeld || askedAt < this.renewedAt) return;
      this.renewedAt = askedAt;
      if (!liveIds.includes(serverId))
        return this.lose("it was silent for too long, or another server has its advertise_url");
      // The lease is counted from when the renewal was begun, so that it ends here no later than in the database.
      this.expireIn(leaseMs - (performance.now() - askedAt));
      this.emit("renewed", liveIds);
    } catch (error) {
      if (this.isHeld) log.warn(`The lease was not renewed: ${messageOf(error)}`);
    }
  }

  /** A renewal counts as unanswered only once it has its connection, since a slow connect shows nothing of the others. */
  private async sendRenewal(connection: Database, askedAt: number): Promise<string[]> {
    const earlier = [...this.unanswered];
    const answer = new ServerStore(connection).renew(this.options.serverId, this.options.leaseMs);
    this.unanswered.add(answer);
    const servers = await answer.finally(() => this.unanswered.delete(answer));
    if (earlier.length > 0) void this.dropConnectionsIfLost(earlier, askedAt);
    return servers.map(({ id }) => id);
  }

  /**
   * A slow database answers renewals in order, since they lock the same row. One that stays behind a later one was
   * lost, as in a failover that tells no client. The server's other connections of that time are then dead too.
   */
  private async dropConnectionsIfLost(earlier: Promise<unknown>[], openedBefore: number): Promise<void> {
    const { db, leaseMs, log } = this.options;
    await sleep(leaseMs / RENEWALS_PER_LEASE / 2, undefined, { ref: false });
    if (!earlier.some((answer) => this.unanswered.has(answer))) return;
    log.warn("A connection to the database has gone silent, so all those of its age are replaced.");
    for (const each of [this.db, db]) if (each instanceof PostgresDatabase) each.pool.dropConnections(openedBefore);
  }

  private expireIn(ms: number): void {
    clearTimeout(this.expiry);
    this.expiry = setTimeout(() => this.lose(`it was not renewed for ${this.options.leaseMs} ms (lease_ms)`), ms);
  }

  private lose(reason: string): void {
    this.stop();
    this.emit("lost", reason);
  }

  private stop(): void {
    this.isHeld = false;
    clearInterval(this.renewal);
    clearTimeout(this.expiry);
  }
}
