import { sql } from "kysely";
import type { Database, ServerRow } from "./tables.js";

/** Leases are kept by the database's clock, so the servers' own need not agree. */
const NOW = sql<number>`(extract(epoch from clock_timestamp()) * 1000)::bigint`;

const inMs = (ms: number) => sql<number>`${NOW} + ${ms}`;

/** The servers that share a PostgreSQL database. One is alive for as long as it has a row. */
export class ServerStore {
  constructor(private readonly db: Database) {}

  /** A server that had the same address must be gone, so nobody need wait for its lease. */
  async join(id: string, url: string, leaseMs: number): Promise<void> {
    await this.db.deleteFrom("servers").where("url", "=", url).execute();
    await this.db
      .insertInto("servers")
      .values({ id, url, expires_at: inMs(leaseMs) })
      .execute();
  }

  /**
   * Renews a lease and deletes those that have expired. Resolves with the servers that are left, which may not include
   * this one.
   */
  async renew(id: string, leaseMs: number): Promise<ServerRow[]> {
    await this.db
      .updateTable("servers")
      .set({ expires_at: inMs(leaseMs) })
      .where("id", "=", id)
      .execute();
    await this.db.deleteFrom("servers").where("expires_at", "<", NOW).execute();
    return this.all();
  }

  all(): Promise<ServerRow[]> {
    return this.db.selectFrom("servers").selectAll().execute();
  }

  async leave(id: string): Promise<void> {
    await this.db.deleteFrom("servers").where("id", "=", id).execute();
  }
}
