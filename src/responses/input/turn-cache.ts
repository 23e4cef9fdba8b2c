import type { Message } from "../../models/model.js";
import type { Item } from "../../protocol/responses/items.js";
import { hasSameElements } from "../../util/lists.js";
import { isResult } from "./item-kinds.js";

/** Splits items before each message of the user's, unless that would part a call from its result. */
export function splitIntoTurns(items: Item[]): Item[][] {
  const turns: Item[][] = [];
  const unmatchedResults = new Set<string>();
  let end = items.length;
  for (let index = end - 1; index > 0; index--) {
    const item = items[index];
    if (item && "call_id" in item) {
      if (isResult(item)) unmatchedResults.add(item.call_id);
      else unmatchedResults.delete(item.call_id);
    } else if (item?.type === "message" && item.role === "user" && unmatchedResults.size === 0) {
      turns.push(items.slice(index, end));
      end = index;
    }
  }
  turns.push(items.slice(0, end));
  return turns.reverse();
}

/**
 * Keeps the messages of a turn for as long as its items are cached. A session's prompts then share their message
 * objects, and so also what is memoized for each: its tokens, its digest and its checked arguments.
 */
export class TurnCache {
  private readonly byFirstItem = new WeakMap<Item, { items: Item[]; messages: Message[] }>();

  /** `convert` is called if these very items have not been converted before. */
  messagesOf(items: Item[], convert: () => Message[]): Message[] {
    const [first] = items;
    const known = first && this.byFirstItem.get(first);
    if (known && hasSameElements(known.items, items)) return known.messages;
    const messages = convert();
    if (first) this.byFirstItem.set(first, { items, messages });
    return messages;
  }
}
