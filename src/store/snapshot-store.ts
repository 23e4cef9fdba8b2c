import type { PageQuery } from "../protocol/common.js";
import { paged } from "./paging.js";
import { checkStorageQuota, type StorageOwner } from "./storage-quota.js";
import type { Database, SnapshotRow } from "./tables.js";

export class SnapshotStore {
  constructor(private readonly db: Database) {}

  async insert(row: SnapshotRow, settings: StorageOwner["settings"] = {}): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await checkStorageQuota(db, { tenant: row.tenant, settings }, row.bytes);
      await db.insertInto("snapshots").values(row).execute();
    });
  }

  find(tenant: string, id: string): Promise<SnapshotRow | undefined> {
    return this.ofTenant(tenant).where("id", "=", id).executeTakeFirst();
  }

  list(tenant: string, page: PageQuery): Promise<SnapshotRow[]> {
    return paged(this.ofTenant(tenant), page);
  }

  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("snapshots").where("id", "=", id).execute();
  }

  /** Resolves with the ids of the snapshots that it deleted. */
  async purge(now: number): Promise<string[]> {
    const rows = await this.db.deleteFrom("snapshots").where("expires_at", "<=", now).returning("id").execute();
    return rows.map(({ id }) => id);
  }

  async blobIds(): Promise<string[]> {
    return (await this.db.selectFrom("snapshots").select("id").execute()).map(({ id }) => id);
  }

  private ofTenant(tenant: string) {
    return this.db
      .selectFrom("snapshots")
      .selectAll()
      .where("tenant", "=", tenant)
      .where((row) => row.or([row("expires_at", "is", null), row("expires_at", ">", Date.now())]));
  }
}
