import { LRUCache } from "lru-cache";
import { textOf } from "../../models/model.js";
import { sha256 } from "../../util/hash.js";
import type { Excess } from "./excess.js";
import type { Group } from "./groups.js";

const MAX_REMEMBERED = 20_000;
/** A remembered cut that goes further under the limit than this belongs to another branch of the history. */
const MAX_SLACKS = 2;

export interface CutPlan {
  /** What may be cut, in the order in which it goes. Each entry goes as a whole. */
  candidates: Group[][];
  /** Takes one candidate off the excess. */
  subtract(groups: Group[]): void;
}

/**
 * Chooses where cuts end, and remembers that. Each response compacts its history afresh. By cutting where the last one
 * did, it begins with the same prompt, which the upstream still has in its cache.
 */
export class CutPoints {
  private readonly remembered = new LRUCache<string, true>({ max: MAX_REMEMBERED });

  /** Returns the groups to cut. `stage` keeps the cuts of different stages apart. */
  choose(stage: string, { candidates, subtract }: CutPlan, excess: Excess): Set<Group> {
    if (!excess.remains) return new Set();
    const keyAt = (index: number) => sha256([stage, ...(candidates[index] ?? []).map(identify)].join("\0"));
    let known: number | undefined;
    let fresh: number | undefined;
    for (const [index, groups] of candidates.entries()) {
      subtract(groups);
      if (excess.remains) continue;
      if (this.remembered.has(keyAt(index))) known = index;
      if (excess.isUnderBy(1)) fresh ??= index;
      if (excess.isUnderBy(MAX_SLACKS)) break;
    }
    const last = known ?? fresh ?? candidates.length - 1;
    this.remembered.set(keyAt(last), true);
    return new Set(candidates.slice(0, last + 1).flat());
  }
}

/** A call is known by its id, which is the same in its digest. */
function identify({ messages: [first] }: Group): string | undefined {
  return first?.role === "assistant" ? (first.calls[0]?.id ?? first.text) : first && textOf(first.content);
}
