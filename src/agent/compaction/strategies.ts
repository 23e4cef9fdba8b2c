import { textContent } from "../../models/model.js";
import type { CompactionStage, Trigger } from "../../settings/compaction.js";
import { sum } from "../../util/sum.js";
import { countGroupTokens, createGroup, type Group, SUMMARY_HEADING, turnStarts } from "./groups.js";
import { cutGroup, fitGroup } from "./shrink.js";

const DIGEST_LENGTH = 240;

/** Stopping well under a token trigger leaves the prompt's start unchanged, and so cached, for some steps. */
const TOKEN_TARGET = 0.75;

export interface StageInputs {
  /** The tokens that the groups may take. */
  budget: number;
  /** Resolves with nothing if no summary could be had. */
  summarize(groups: Group[]): Promise<string | undefined>;
}

/** How far the groups are over each of a trigger's limits. Removing or replacing a group updates it in constant time. */
class Excess {
  private readonly over: Record<keyof Trigger, number>;
  private readonly slack: number;

  constructor(
    groups: Group[],
    { messages = Infinity, turns = Infinity, groups: max = Infinity, tokens }: Trigger,
    budget: number,
  ) {
    const tokenLimit = typeof tokens === "string" ? (Number.parseInt(tokens, 10) / 100) * budget : (tokens ?? Infinity);
    this.over = {
      messages: sum(groups.map((group) => group.messages.length)) - messages,
      turns: turnStarts(groups).length - turns,
      groups: groups.length - max,
      tokens: countGroupTokens(groups) - tokenLimit,
    };
    this.slack = this.over.tokens > 0 ? tokenLimit * (1 - TOKEN_TARGET) : 0;
  }

  get remains(): boolean {
    const { messages, turns, groups, tokens } = this.over;
    return Math.max(messages, turns, groups, tokens + this.slack) > 0;
  }

  get isOfTurns(): boolean {
    return this.over.turns > 0;
  }

  save(tokens: number): void {
    this.over.tokens -= tokens;
  }

  remove(groups: Group[], turns = 0): void {
    this.save(countGroupTokens(groups));
    this.over.messages -= sum(groups.map((group) => group.messages.length));
    this.over.groups -= groups.length;
    this.over.turns -= turns;
  }
}

type Strategy = (groups: Group[], keep: number, excess: Excess, inputs: StageInputs) => Group[] | Promise<Group[]>;

const olderThan = (groups: Group[], keep: number): Group[] => groups.slice(0, -keep).filter(({ pinned }) => !pinned);

const without = (groups: Group[], dropped: Group[]): Group[] => {
  const gone = new Set(dropped);
  return groups.filter((group) => !gone.has(group));
};

/** Cuts old calls and their results down to their ends. */
const digest: Strategy = (groups, keep, excess) =>
  groups.map((group, index) => {
    if (!excess.remains || group.kind !== "calls" || group.digested || index >= groups.length - keep) return group;
    const cut = cutGroup(group, DIGEST_LENGTH);
    const smaller = cut.tokens < group.tokens ? cut : group;
    excess.save(group.tokens - smaller.tokens);
    return { ...smaller, digested: true };
  });

/** Drops whole turns. */
const window: Strategy = (groups, keep, excess) => {
  const starts = turnStarts(groups);
  const dropped: Group[][] = [];
  for (let turn = 0; turn < starts.length - keep && excess.remains; turn++) {
    const whole = groups.slice(starts[turn], starts[turn + 1]).filter(({ pinned }) => !pinned);
    excess.remove(whole, 1);
    dropped.push(whole);
  }
  return without(groups, dropped.flat());
};

/**
 * Drops old groups. Calls go first, because the user's requests and the answers matter more than the work in between.
 */
const truncate: Strategy = async (all, keep, excess, inputs) => {
  const groups = excess.isOfTurns ? await window(all, 1, excess, inputs) : all;
  const old = olderThan(groups, keep);
  const dropped: Group[] = [];
  for (const group of [...old.filter(({ kind }) => kind === "calls"), ...old.filter(({ kind }) => kind !== "calls")]) {
    // An answer is dropped together with its question.
    if (!excess.remains && !(group.kind === "answer" && dropped.at(-1)?.kind === "user")) break;
    excess.remove([group]);
    dropped.push(group);
  }
  return without(groups, dropped);
};

/** Replaces the old groups with a summary that the model writes. */
const summarize: Strategy = async (groups, keep, _, { summarize, budget }) => {
  const old = olderThan(groups, keep);
  // Skip the summary if there is little to summarize, or it would be paid for at every step and save nothing.
  if (countGroupTokens(old.filter(({ kind }) => kind !== "summary")) < countGroupTokens(groups) / 5) return groups;
  const text = await summarize(old);
  if (!text) return groups;
  const summary = fitGroup(summaryGroup(text), budget / 4);
  if (summary.tokens >= countGroupTokens(old)) return groups;
  const first = groups.findIndex(({ pinned }) => !pinned);
  return without(groups.with(first, summary), old);
};

export const summaryGroup = (text: string): Group =>
  createGroup("summary", [{ role: "user", content: textContent(SUMMARY_HEADING + text) }]);

const STRATEGIES = { digest, window, truncate, summarize };

/** Runs one stage of a pipeline, if its trigger has fired. */
export async function runStage(
  groups: Group[],
  { strategy, when, keep }: CompactionStage,
  inputs: StageInputs,
): Promise<Group[]> {
  const excess = new Excess(groups, when, inputs.budget);
  return excess.remains ? STRATEGIES[strategy](groups, keep, excess, inputs) : groups;
}
