import type { CompiledQuery } from "kysely";
import type { Database, KeyRow } from "./tables.js";

export class KeyStore {
  /** Every request looks a key up, so those queries are compiled once. */
  private readonly lookups: { id?: CompiledQuery; hash?: CompiledQuery } = {};

  constructor(private readonly db: Database) {}

  async insert(row: KeyRow): Promise<void> {
    await this.db.insertInto("keys").values(row).execute();
  }

  async findLive(by: "id" | "hash", value: string): Promise<KeyRow | undefined> {
    this.lookups[by] ??= this.db
      .selectFrom("keys")
      .selectAll()
      .where(by, "=", value)
      .where("revoked_at", "is", null)
      .compile();
    return (await this.db.executeQuery<KeyRow>({ ...this.lookups[by], parameters: [value] })).rows[0];
  }

  list(): Promise<KeyRow[]> {
    return this.db.selectFrom("keys").selectAll().orderBy("id").execute();
  }

  async revoke(id: string): Promise<void> {
    await this.db.updateTable("keys").set({ revoked_at: Date.now() }).where("id", "=", id).execute();
  }
}
