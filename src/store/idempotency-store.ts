import type { Database, IdempotencyRow } from "./tables.js";

type Key = Pick<IdempotencyRow, "tenant" | "key_hash">;

export class IdempotencyStore {
  constructor(private readonly db: Database) {}

  find({ tenant, key_hash }: Key): Promise<IdempotencyRow | undefined> {
    return this.db
      .selectFrom("idempotency")
      .selectAll()
      .where((is) => is.and({ tenant, key_hash }))
      .executeTakeFirst();
  }

  async insert(row: IdempotencyRow): Promise<void> {
    await this.db.insertInto("idempotency").values(row).execute();
  }

  async setAnswer({ tenant, key_hash }: Key, answer: string): Promise<void> {
    await this.db
      .updateTable("idempotency")
      .set({ answer })
      .where((is) => is.and({ tenant, key_hash }))
      .execute();
  }

  async delete({ tenant, key_hash }: Key): Promise<void> {
    await this.db
      .deleteFrom("idempotency")
      .where((is) => is.and({ tenant, key_hash }))
      .execute();
  }

  async purge(now: number): Promise<void> {
    await this.db.deleteFrom("idempotency").where("expires_at", "<", now).execute();
  }
}
