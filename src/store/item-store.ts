import { setImmediate as nextTurn } from "node:timers/promises";
import { sql } from "kysely";
import type { Item } from "../protocol/responses/items.js";
import { isUnfinished } from "../protocol/responses/items.js";
import { LARGE_BYTES, letOthersRun } from "../util/event-loop.js";
import { sum } from "../util/sum.js";
import { toDigest } from "./item-digest.js";
import { batches } from "./paging.js";
import type { Database, HandleRow, ItemRow } from "./tables.js";

export const toItem = ({ body }: Pick<ItemRow, "body">): Item => JSON.parse(body);

/** An item up to this size needs no digest, and is read together with its neighbours. */
export const SMALL_ITEM_BYTES = 2048;
const MAX_DIGEST_LENGTH = 16 << 10;

/** The size of a row's body. Neither database reads the body for it. */
export const BODY_BYTES = sql<number>`octet_length(body)`;

/** Called with the size of what is about to be read. It can wait for memory, or refuse. */
export type BeforeRead = (bytes: number) => Promise<void>;

/** Writes items at consecutive positions, replacing any that are there. */
export async function putItems(db: Database, first: Omit<ItemRow, "id" | "body">, items: Item[]): Promise<void> {
  let position = first.position;
  for (const batch of batches(items)) {
    // SQLite's calls never yield, and other requests must be answered during a long write.
    if (position > first.position) await nextTurn();
    const rows = batch.map((item) => ({ ...first, position: position++, id: item.id, body: JSON.stringify(item) }));
    const isLarge = sum(rows.map(({ body }) => body.length)) > LARGE_BYTES;
    if (isLarge) await letOthersRun();
    await db
      .insertInto("items")
      .values(rows)
      .onConflict((conflict) =>
        conflict.columns(["parent_id", "position"]).doUpdateSet({ body: (row) => row.ref("excluded.body") }),
      )
      .execute();
    if (isLarge) await letOthersRun();
    await putDigests(db, rows, batch);
  }
}

async function putDigests(db: Database, rows: ItemRow[], items: Item[]): Promise<void> {
  const digests = rows.flatMap(({ parent_id, position, body }, index) => {
    const item = items[index];
    // An unfinished item is written again, and its digest would be out of date.
    if (!item || body.length <= SMALL_ITEM_BYTES || isUnfinished(item)) return [];
    const digest = JSON.stringify(toDigest(item));
    return digest.length < Math.min(body.length, MAX_DIGEST_LENGTH) ? { parent_id, position, digest } : [];
  });
  if (digests.length === 0) return;
  await db
    .insertInto("item_digests")
    .values(digests)
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

const isAtAny = (places: Pick<ItemRow, "parent_id" | "position">[]) =>
  sql<boolean>`(${sql.join(
    places.map(({ parent_id, position }) => sql`parent_id = ${parent_id} and position = ${position}`),
    sql` or `,
  )})`;

/** Finds items, and what they were part of, by the ids that clients replay. */
export class ItemStore {
  constructor(private readonly db: Database) {}

  /** Of several copies of an item, the server's own output is the one that is complete. */
  async find(tenant: string, ids: string[], beforeRead: BeforeRead): Promise<Map<string, Item>> {
    const places = new Map<string, Pick<ItemRow, "parent_id" | "position"> & { bytes: number }>();
    for (const batch of batches([...new Set(ids)])) {
      const rows = await this.db
        .selectFrom("items")
        .leftJoin("responses", "responses.id", "items.parent_id")
        .select(["items.id", "parent_id", "position", sql<number>`octet_length(items.body)`.as("bytes")])
        .where("items.tenant", "=", tenant)
        .where("items.id", "in", batch)
        .where((is) => is.or([is("responses.id", "is", null), is("responses.expires_at", ">", Date.now())]))
        .orderBy("side")
        .execute();
      for (const row of rows) places.set(row.id, row);
    }
    // An item that is named twice is stored and sent twice.
    await beforeRead(sum(ids.map((id) => places.get(id)?.bytes ?? 0)));

    const found = new Map<string, Item>();
    for (const batch of batches([...places.values()])) {
      const rows = await this.db.selectFrom("items").select(["id", "body"]).where(isAtAny(batch)).execute();
      for (const row of rows) found.set(row.id, toItem(row));
    }
    return found;
  }

  async addHandle(row: HandleRow): Promise<void> {
    await this.db.insertInto("handles").values(row).execute();
  }

  async findHandles(tenant: string, ids: string[]): Promise<Map<string, HandleRow>> {
    const found = new Map<string, HandleRow>();
    for (const batch of batches([...new Set(ids)])) {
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
