import { LRUCache } from "lru-cache";
import type { Item } from "../../protocol/responses/items.js";
import type { Place } from "../../store/history-store.js";
import type { HandleRow } from "../../store/tables.js";
import type { HistorySelection } from "./history-selection.js";
import { TurnCache } from "./turn-cache.js";

const MAX_BYTES = 32 << 20;
const MAX_BYTES_EACH = 4 << 20;
const MAX_HISTORIES = 1000;

/** What a turn chose of a history, and the newest item that it saw. */
export interface CachedHistory {
  selection: HistorySelection;
  newest: Place;
}

/** Keeps what recent turns have read, so that the next turn of a session reads only what was added since. */
export class HistoryCache {
  /** The handles of cached items. An item's handle never changes. */
  readonly handles = new WeakMap<Item, HandleRow>();
  readonly turns = new TurnCache();
  readonly histories = new LRUCache<string, CachedHistory>({
    max: MAX_HISTORIES,
    maxSize: MAX_BYTES,
    maxEntrySize: MAX_BYTES_EACH,
    sizeCalculation: ({ selection }) => Math.max(1, selection.bytes),
  });
}
