import { setImmediate as nextTurn } from "node:timers/promises";
import type { Reservation } from "../../access/memory-budget.js";
import { type HistoryStore, type ItemHead, type Place, type Spans, spansBeyond } from "../../store/history-store.js";
import type { HistoryCache } from "./history-cache.js";
import { type HistoryLimits, HistorySelection } from "./history-selection.js";
import type { Origin, Past } from "./past.js";

/** After reading an item of this size, other requests get a turn. */
const SLOW_ITEM_BYTES = 256 << 10;

/** Reads as much of one history as a prompt could need, so that a turn's cost does not grow with its session. */
export class PastReader {
  private readonly selection: HistorySelection;
  private reservedBytes = 0;
  private newest: Place | undefined;

  constructor(
    private readonly history: HistoryStore,
    private readonly cache: HistoryCache,
    private readonly limits: HistoryLimits,
    private readonly memory: Reservation,
  ) {
    this.selection = new HistorySelection(limits);
  }

  async read(origin: Origin): Promise<Past> {
    const { selection } = this;
    const { containerId } = "spans" in origin ? origin : origin.remembered;
    if ("spans" in origin) await this.offerStored(origin.spans);
    else {
      selection.hasGaps = origin.remembered.hasGaps;
      for (const item of origin.remembered.items.toReversed()) selection.offer(item, JSON.stringify(item).length);
    }
    await this.reserve();
    return { items: selection.items, containerId, hasGaps: selection.hasGaps };
  }

  private async offerStored(spans: Spans): Promise<void> {
    if (spans.length === 0) return;
    const key = JSON.stringify([this.limits, await this.history.identify(spans)]);
    const earlier = this.cache.histories.get(key);
    // Chains that begin alike can branch.
    const cached = spans.some(({ parentId }) => parentId === earlier?.newest.parent_id) ? earlier : undefined;
    const unread = cached ? spansBeyond(spans, cached.newest, "asc") : spans;

    const last = await this.offerAll(this.history.heads(unread, "desc"));
    if (last) await this.offerAll(this.history.pinned(spansBeyond(unread, last, "desc")));
    if (cached) this.selection.offerEarlier(cached.selection);
    const newest = this.newest ?? cached?.newest;
    if (newest) this.cache.histories.set(key, { selection: this.selection, newest });
  }

  /** Stops at the item with which the selection becomes full, and resolves with that. */
  private async offerAll(batches: AsyncIterable<ItemHead[]>): Promise<Place | undefined> {
    const { selection } = this;
    const wasFull = selection.isFull;
    for await (const heads of batches) {
      for (const head of heads) {
        this.newest ??= head;
        if (head.body) selection.offer(JSON.parse(head.body), head.bytes);
        else if (!head.digest || !selection.offerDigest(head.digest, head.bytes)) await this.offerWhole(head);
        if (selection.isFull && !wasFull) return head;
      }
      await this.reserve();
      await nextTurn();
    }
    return undefined;
  }

  private async offerWhole(head: ItemHead): Promise<void> {
    await this.reserve(head.bytes);
    const item = await this.history.load(head);
    if (item) this.selection.offer(item, head.bytes);
    if (head.bytes > SLOW_ITEM_BYTES) await nextTurn();
  }

  private async reserve(forNextItem = 0): Promise<void> {
    const needed = this.selection.bytes + forNextItem;
    await this.memory.add(needed - this.reservedBytes);
    this.reservedBytes = needed;
  }
}
