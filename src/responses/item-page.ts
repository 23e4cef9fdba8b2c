import { setImmediate as nextTurn } from "node:timers/promises";
import type { Reservation } from "../access/memory-budget.js";
import { type Page, type PageQuery, toPage } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import type { Item } from "../protocol/responses/items.js";
import { type HistoryStore, type Place, type Spans, spansBeyond } from "../store/history-store.js";
import { present } from "./input/resolve-items.js";

/** A page ends early at this size, with `has_more`. It always has at least one item. */
const MAX_PAGE_BYTES = 32 << 20;

export type ItemsQuery = PageQuery & { include: string[] };

/**
 * Items are paged by position, since clients choose some of their ids. An id is listed only where it first appears,
 * because a cursor that stands for two places could lead back for ever.
 */
export async function pageOfItems(
  history: HistoryStore,
  spans: Spans,
  { order, after, limit, include }: ItemsQuery,
  memory: Reservation,
): Promise<Page<Item>> {
  const rest = after === undefined ? spans : spansBeyond(spans, await findPlace(history, spans, after), order);
  const items: Item[] = [];
  let bytes = 0;
  for await (const heads of history.heads(rest, order, limit + 1)) {
    const firstPlaces = await history.firstPlaces(
      spans,
      heads.map(({ id }) => id),
    );
    for (const head of heads) {
      const first = firstPlaces.get(head.id);
      if (first?.parent_id !== head.parent_id || first.position !== head.position) continue;
      bytes += head.bytes;
      if (items.length === limit || (items.length > 0 && bytes > MAX_PAGE_BYTES))
        return { ...toPage(items, limit), has_more: true };
      await memory.add(head.bytes);
      const item = await history.load(head);
      if (item) items.push(present(item, include));
    }
    await nextTurn();
  }
  return toPage(items, limit);
}

async function findPlace(history: HistoryStore, spans: Spans, id: string): Promise<Place> {
  const place = (await history.firstPlaces(spans, [id])).get(id);
  if (!place) throw errors.notFound("Item", id);
  return place;
}

export async function readItem(history: HistoryStore, spans: Spans, id: string, memory: Reservation): Promise<Item> {
  const { parent_id: parentId, position } = await findPlace(history, spans, id);
  const only = { parentId, after: position - 1, before: position + 1 };
  for await (const [head] of history.heads([only], "asc")) {
    await memory.add(head?.bytes ?? 0);
    const item = head && (await history.load(head));
    if (item) return item;
  }
  throw errors.notFound("Item", id);
}
