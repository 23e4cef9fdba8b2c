import type { Item } from "../../protocol/items.js";
import type { Place } from "../../store/history-store.js";
import type { HandleRow } from "../../store/tables.js";
import type { HistorySelection } from "./history-selection.js";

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
  /** The least recently used comes first. */
  private readonly entries = new Map<string, CachedHistory>();
  private bytes = 0;

  /** Removes an entry and returns it. The turn puts a newer one in its place. */
  take(key: string): CachedHistory | undefined {
    const entry = this.entries.get(key);
    this.entries.delete(key);
    this.bytes -= entry?.selection.bytes ?? 0;
    return entry;
  }

  put(key: string, entry: CachedHistory): void {
    this.take(key);
    if (entry.selection.bytes > MAX_BYTES_EACH) return;
    this.entries.set(key, entry);
    this.bytes += entry.selection.bytes;
    for (const oldest of this.entries.keys()) {
      if (this.bytes <= MAX_BYTES && this.entries.size <= MAX_HISTORIES) return;
      this.take(oldest);
    }
  }
}
