import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import { ServerStore } from "../store/server-store.js";
import type { Database } from "../store/tables.js";
import { messageOf } from "../util/errors.js";

const RENEWALS_PER_LEASE = 5;

export interface LeaseOptions {
  /** A connection of its own, so that a renewal never waits behind other queries. */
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
  private readonly store: ServerStore;

  constructor(private readonly options: LeaseOptions) {
    super();
    this.store = new ServerStore(options.db);
    this.setMaxListeners(0);
  }

  async take(url: string): Promise<void> {
    const { serverId, leaseMs } = this.options;
    await this.store.join(serverId, url, leaseMs);
    this.isHeld = true;
    this.expireIn(leaseMs);
    void this.renew();
  }

  async giveUp(): Promise<void> {
    this.stop();
    // If this fails, the lease runs out by itself.
    await this.store.leave(this.options.serverId).catch(() => {});
    await this.options.db.destroy();
  }

  private async renew(): Promise<void> {
    const { serverId, leaseMs, log } = this.options;
    const askedAt = performance.now();
    try {
      const liveIds = (await this.store.renew(serverId, leaseMs)).map(({ id }) => id);
      if (!this.isHeld) return;
      if (!liveIds.includes(serverId))
        return this.lose("it was silent for too long, or another server has its advertise_url");
      // The lease is counted from when the renewal was sent, so that it ends here no later than in the database.
      this.expireIn(leaseMs - (performance.now() - askedAt));
      this.emit("renewed", liveIds);
    } catch (error) {
      log.warn(`The lease was not renewed: ${messageOf(error)}`);
    }
    if (this.isHeld) this.renewal = setTimeout(() => this.renew(), leaseMs / RENEWALS_PER_LEASE);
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
    clearTimeout(this.renewal);
    clearTimeout(this.expiry);
  }
}
