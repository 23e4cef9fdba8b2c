import { setImmediate as nextTurn } from "node:timers/promises";
import type { PageQuery } from "../protocol/common.js";
import type { Item } from "../protocol/responses/items.js";
import { lock } from "./database/postgres.js";
import { putItems } from "./item-store.js";
import { paged } from "./paging.js";
import type { ConversationRow, Database } from "./tables.js";

const PURGED_PER_SWEEP = 500;

/** Call inside a transaction. A conversation that was deleted meanwhile gets nothing. */
export async function appendToConversation(db: Database, tenant: string, id: string, items: Item[]): Promise<void> {
  await lock(db, id);
  if (!(await new ConversationStore(db).markChanged(tenant, id))) return;
  const last = await db
    .selectFrom("items")
    .select("position")
    .where("parent_id", "=", id)
    .orderBy("position", "desc")
    .limit(1)
    .executeTakeFirst();
  await putItems(db, { parent_id: id, tenant, side: "input", position: (last?.position ?? -1) + 1 }, items);
}

export class ConversationStore {
  constructor(private readonly db: Database) {}

  async insert(row: ConversationRow, items: Item[]): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await db.insertInto("conversations").values(row).execute();
      await appendToConversation(db, row.tenant, row.id, items);
    });
  }

  find(tenant: string, id: string): Promise<ConversationRow | undefined> {
    return this.db
      .selectFrom("conversations")
      .selectAll()
      .where((is) => is.and({ tenant, id }))
      .executeTakeFirst();
  }

  list(tenant: string, page: PageQuery): Promise<ConversationRow[]> {
    return paged(this.db.selectFrom("conversations").selectAll().where("tenant", "=", tenant), page);
  }

  /** Begins its retention time anew. Resolves with whether the conversation exists. */
  async markChanged(tenant: string, id: string): Promise<boolean> {
    const { numUpdatedRows } = await this.db
      .updateTable("conversations")
      .set({ changed_at: Date.now() })
      .where((is) => is.and({ tenant, id }))
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }

  async setMetadata(id: string, metadata: string): Promise<void> {
    await this.db.updateTable("conversations").set({ metadata, changed_at: Date.now() }).where("id", "=", id).execute();
  }

  async delete(id: string): Promise<void> {
    await this.db.transaction().execute(async (db) => {
      await lock(db, id);
      await db.deleteFrom("items").where("parent_id", "=", id).execute();
      await db.deleteFrom("conversations").where("id", "=", id).execute();
    });
  }

  async purge(changedBefore: number): Promise<void> {
    const rows = await this.db
      .selectFrom("conversations")
      .select("id")
      .where("changed_at", "<", changedBefore)
      // During an upgrade, an older peer creates conversations without `changed_at`.
      .where("created_at", "<", changedBefore)
      .limit(PURGED_PER_SWEEP)
      .execute();
    for (const { id } of rows) await this.delete(id).then(() => nextTurn());
  }

  append(tenant: string, id: string, items: Item[]): Promise<void> {
    return this.db.transaction().execute((db) => appendToConversation(db, tenant, id, items));
  }

  /** Resolves with whether there was such an item. */
  deleteItem(parent_id: string, id: string): Promise<boolean> {
    return this.db.transaction().execute(async (db) => {
      await lock(db, parent_id);
      await db
        .updateTable("conversations")
        .set((row) => ({ changed_at: Date.now(), deletions: row("deletions", "+", 1) }))
        .where("id", "=", parent_id)
        .execute();
      const deleting = db.deleteFrom("items").where((is) => is.and({ parent_id, id }));
      return (await deleting.executeTakeFirst()).numDeletedRows > 0;
    });
  }
}
