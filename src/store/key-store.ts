import type { Database, KeyRow } from "./tables.js";

export class KeyStore {
  constructor(private readonly db: Database) {}

  async insert(row: KeyRow): Promise<void> {
    await this.db.insertInto("keys").values(row).execute();
  }

  findLive(by: "id" | "hash", value: string): Promise<KeyRow | undefined> {
    return this.db
      .selectFrom("keys")
      .selectAll()
      .where(by, "=", value)
      .where("revoked_at", "is", null)
      .executeTakeFirst();
  }

  list(): Promise<KeyRow[]> {
    return this.db.selectFrom("keys").selectAll().orderBy("id").execute();
  }

  async revoke(id: string): Promise<void> {
    await this.db.updateTable("keys").set({ revoked_at: Date.now() }).where("id", "=", id).execute();
  }
}
