import type { ListFilesQuery } from "../protocol/files.js";
import { paged } from "./paging.js";
import { checkStorageQuota, type StorageOwner } from "./storage-quota.js";
import type { Database, FileRow } from "./tables.js";

export class FileStore {
  constructor(private readonly db: Database) {}

  async insert(row: FileRow, settings: StorageOwner["settings"] = {}): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await checkStorageQuota(db, { tenant: row.tenant, settings }, row.bytes);
      await db.insertInto("files").values(row).execute();
    });
  }

  find(tenant: string, id: string): Promise<FileRow | undefined> {
    return this.ofTenant(tenant).where("id", "=", id).executeTakeFirst();
  }

  list(tenant: string, { purpose, ...page }: ListFilesQuery): Promise<FileRow[]> {
    const all = this.ofTenant(tenant);
    return paged(purpose === undefined ? all : all.where("purpose", "=", purpose), page);
  }

  async delete(tenant: string, id: string): Promise<void> {
    await this.db.deleteFrom("files").where("tenant", "=", tenant).where("id", "=", id).execute();
  }

  /** Resolves with the ids of the files that it deleted. */
  async purge(now: number): Promise<string[]> {
    const rows = await this.db.deleteFrom("files").where("expires_at", "<=", now).returning("id").execute();
    return rows.map(({ id }) => id);
  }

  async blobIds(): Promise<string[]> {
    return (await this.db.selectFrom("files").select("id").execute()).map(({ id }) => id);
  }

  private ofTenant(tenant: string) {
    return this.db
      .selectFrom("files")
      .selectAll()
      .where("tenant", "=", tenant)
      .where((row) => row.or([row("expires_at", "is", null), row("expires_at", ">", Date.now())]));
  }
}
