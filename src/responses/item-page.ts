import { type Page, type PageQuery, toPage } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import type { Item } from "../protocol/items.js";
import { present } from "./input/resolve-items.js";

/** Items are paged by position, since clients choose some of their ids. */
export function pageOfItems(items: Item[], { order, after, limit }: PageQuery, include: string[]): Page<Item> {
  const ordered = order === "asc" ? items : items.toReversed();
  const start = after === undefined ? 0 : ordered.findIndex(({ id }) => id === after) + 1;
  if (after !== undefined && start === 0) throw errors.notFound("Item", after);
  return toPage(
    ordered.slice(start, start + limit + 1).map((item) => present(item, include)),
    limit,
  );
}
