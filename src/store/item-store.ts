import type { Item } from "../protocol/items.js";
import { batches } from "./paging.js";
import type { Database, HandleRow, ItemRow } from "./tables.js";

export const toItem = ({ body }: Pick<ItemRow, "body">): Item => JSON.parse(body);

/** Writes items at consecutive positions, replacing any that are there. */
export async function putItems(db: Database, first: Omit<ItemRow, "id" | "body">, items: Item[]): Promise<void> {
  const rows = items.map((item, index) => ({
    ...first,
    position: first.position + index,
    id: item.id,
    body: JSON.stringify(item),
  }));
  for (const batch of batches(rows)) {
    await db
      .insertInto("items")
      .values(batch)
      .onConflict((conflict) =>
        conflict.columns(["parent_id", "position"]).doUpdateSet({ body: (row) => row.ref("excluded.body") }),
      )
      .execute();
  }
}

/** Finds items, and what they were part of, by the ids that clients replay. */
export class ItemStore {
  constructor(private readonly db: Database) {}

  /** Of several copies of an item, the server's own output is the one that is complete. */
  async find(tenant: string, ids: string[]): Promise<Map<string, Item>> {
    const found = new Map<string, Item>();
    for (const batch of batches(ids)) {
      const rows = await this.db
        .selectFrom("items")
        .leftJoin("responses", "responses.id", "items.parent_id")
        .select(["items.id", "items.body"])
        .where("items.tenant", "=", tenant)
        .where("items.id", "in", batch)
        .where((is) => is.or([is("responses.id", "is", null), is("responses.expires_at", ">", Date.now())]))
        .orderBy("side")
        .execute();
      for (const row of rows) found.set(row.id, toItem(row));
    }
    return found;
  }

  async addHandle(row: HandleRow): Promise<void> {
    await this.db.insertInto("handles").values(row).execute();
  }

  async findHandles(tenant: string, ids: string[]): Promise<Map<string, HandleRow>> {
    const found = new Map<string, HandleRow>();
    for (const batch of batches(ids)) {
      const rows = await this.db
        .selectFrom("handles")
        .selectAll()
        .where("tenant", "=", tenant)
        .where("id", "in", batch)
        .execute();
      for (const row of rows) found.set(row.id, row);
    }
    return found;
  }

  async purge(now: number): Promise<void> {
    await this.db.deleteFrom("handles").where("expires_at", "<", now).execute();
  }
}
