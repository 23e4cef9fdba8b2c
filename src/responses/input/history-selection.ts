import { formatSize } from "../../protocol/common.js";
import { ApiError } from "../../protocol/errors.js";
import type { Item } from "../../protocol/responses/items.js";
import { toDigest } from "../../store/item-digest.js";
import { SMALL_ITEM_BYTES } from "../../store/item-store.js";
import { isInstruction, isResult } from "./item-kinds.js";
import { countItemTokens } from "./item-tokens.js";

export interface HistoryLimits {
  /** The tokens that the model can hold. */
  window: number;
  maxBytes: number;
  /** False if compaction is off. A history over `maxBytes` is then an error. */
  mayShorten: boolean;
}

/** Compaction cuts a step that is larger than this share of the window, so one huge output does not make all others old. */
const MAX_SHARE_PER_ITEM = 1 / 4;

/**
 * Chooses what a prompt could need of a history, which is offered newest first. It keeps up to a window's worth each of
 * whole items, of digests of older calls, and of messages. Compaction then makes the prompt from those.
 */
export class HistorySelection {
  /** Whether the model must be told that something was left out. */
  hasGaps = false;
  /** Once this is set, only instructions and a compaction item can still be needed. */
  isFull = false;
  /** The size of the chosen items. */
  bytes = 0;
  /** Newest first. */
  readonly chosen: { item: Item; bytes: number; tokens: number }[] = [];
  private readonly tokens = { whole: 0, digests: 0, messages: 0 };
  private instructionBytes = 0;
  private dropsCalls = false;
  private hasRequest = false;
  private hasCompaction = false;

  constructor(private readonly limits: HistoryLimits) {}

  /** The chosen items, oldest first. A result whose call was left out is left out too. */
  get items(): Item[] {
    const items = this.chosen.map(({ item }) => item).reverse();
    if (!this.hasGaps) return items;
    const calls = new Set(items.map((item) => "call_id" in item && !isResult(item) && item.call_id));
    return items.filter((item) => !isResult(item) || calls.has(item.call_id));
  }

  /** `tokens` saves counting an item that an earlier turn has counted. */
  offer(item: Item, bytes: number, tokens?: number): void {
    if (bytes <= SMALL_ITEM_BYTES || this.needsWhole(item, bytes)) {
      this.keep(item, bytes, tokens);
    } else {
      const digest = toDigest(item);
      this.keep(digest, JSON.stringify(digest).length);
    }
  }

  /** Goes on with what an earlier turn chose of the older items. */
  offerEarlier({ chosen, hasGaps }: Pick<HistorySelection, "chosen" | "hasGaps">): void {
    this.hasGaps ||= hasGaps && !this.isFull;
    for (const { item, bytes, tokens } of chosen) this.offer(item, bytes, tokens);
  }

  /** Returns true if the digest will do, and then the item need not be loaded. */
  offerDigest(json: string, wholeBytes: number): boolean {
    const digest: Item = JSON.parse(json);
    if (this.needsWhole(digest, wholeBytes)) return false;
    this.keep(digest, json.length);
    return true;
  }

  private needsWhole(item: Item, bytes: number): boolean {
    if (item.type === "compaction") return !this.hasCompaction;
    if (isInstruction(item) || !this.limits.mayShorten) return true;
    return this.fits(bytes) && (item.type === "message" || !this.isPastWindow);
  }

  private keep(item: Item, bytes: number, counted?: number): void {
    if (!this.isNeeded(item, bytes)) return;
    const tokens = counted ?? Math.min(countItemTokens(item), this.limits.window * MAX_SHARE_PER_ITEM);
    this.chosen.push({ item, bytes, tokens });
    this.bytes += bytes;
    // Instructions cannot be left out, so they have a separate allowance of `maxBytes`.
    const { maxBytes, mayShorten } = this.limits;
    if (isInstruction(item)) this.instructionBytes += bytes;
    if ((mayShorten ? this.instructionBytes : this.bytes) > maxBytes) throw historyTooLarge(maxBytes);

    if (item.type === "message") this.tokens.messages += tokens;
    else if (this.isPastWindow) this.tokens.digests += tokens;
    this.tokens.whole += tokens;
    this.hasRequest ||= item.type === "message" && item.role === "user";
    this.hasCompaction ||= item.type === "compaction";
    this.isFull ||= this.hasCompaction;
  }

  private isNeeded(item: Item, bytes: number): boolean {
    const { window, mayShorten } = this.limits;
    if (item.type === "compaction") return !this.hasCompaction;
    if (isInstruction(item)) return true;
    if (this.isFull) return false;
    if (!mayShorten) return true;

    if (item.type === "message") this.isFull = this.hasRequest && (this.tokens.messages > window || !this.fits(bytes));
    else this.dropsCalls ||= this.tokens.digests > window || !this.fits(bytes);
    const isDropped = item.type === "message" ? this.isFull : this.dropsCalls;
    this.hasGaps ||= isDropped;
    return !isDropped;
  }

  private get isPastWindow(): boolean {
    return this.tokens.whole > this.limits.window;
  }

  private fits(bytes: number): boolean {
    return this.bytes + bytes <= this.limits.maxBytes;
  }
}

export const historyTooLarge = (maxBytes: number) =>
  new ApiError(
    400,
    "context_length_exceeded",
    `The history, with its files, is over the limit of ${formatSize(maxBytes)}, which the setting max_history_size controls. Allow compaction, send fewer files, or begin a new conversation.`,
    "input",
  );
