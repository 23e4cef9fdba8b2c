import { textContent } from "../../models/model.js";
import type { CompactionStage } from "../../settings/compaction.js";
import type { CutPlan, CutPoints } from "./cut-points.js";
import { Excess } from "./excess.js";
import { countGroupTokens, createGroup, type Group, SUMMARY_HEADING, turnStarts } from "./groups.js";
import { digestGroup, fitGroup } from "./shrink.js";

export interface StageInputs {
  /** The tokens that the groups may take. */
  budget: number;
  cutPoints: CutPoints;
  /** Resolves with nothing if no summary could be had. */
  summarize(groups: Group[]): Promise<string | undefined>;
}

interface Stage extends StageInputs {
  keep: number;
  excess: Excess;
  chooseCut(plan: CutPlan): Set<Group>;
}

type Strategy = (groups: Group[], stage: Stage) => Group[] | Promise<Group[]>;

const olderThan = (groups: Group[], keep: number): Group[] => groups.slice(0, -keep).filter(({ pinned }) => !pinned);

const without = (groups: Group[], dropped: Set<Group>): Group[] => groups.filter((group) => !dropped.has(group));

/**
 * Cuts old calls and their results down to their ends. Digests do not count towards its limit on tokens, or they would
 * come to fill it, and leave no room for whole results.
 */
const digest: Strategy = (groups, { keep, excess, chooseCut }) => {
  excess.save(countGroupTokens(groups.filter(({ digested }) => digested)));
  if (!excess.remains) return groups;
  const digests = new Map<Group, Group>();
  for (const group of olderThan(groups, keep)) {
    const cut = group.kind === "calls" && !group.digested ? digestGroup(group) : group;
    if (cut.tokens < group.tokens) digests.set(group, { ...cut, digested: true });
  }
  const whole = [...digests.keys()];
  excess.settleFor(countGroupTokens(whole));
  const chosen = chooseCut({
    candidates: whole.map((group) => [group]),
    subtract: (cut) => excess.save(countGroupTokens(cut)),
  });
  return groups.map((group) => (chosen.has(group) && digests.get(group)) || group);
};

/** Drops whole turns. */
const window: Strategy = (groups, { keep, excess, chooseCut }) => {
  const starts = turnStarts(groups);
  const turns = starts
    .slice(0, -keep)
    .map((start, turn) => groups.slice(start, starts[turn + 1]).filter(({ pinned }) => !pinned));
  return without(groups, chooseCut({ candidates: turns, subtract: (turn) => excess.remove(turn, 1) }));
};

/**
 * Drops old groups. Calls go first, because the user's requests and the answers matter more than the work in between.
 */
const truncate: Strategy = (groups, { keep, excess, chooseCut }) => {
  const old = olderThan(groups, keep);
  const candidates = old.filter(({ kind }) => kind === "calls").map((group) => [group]);
  for (const group of old.filter(({ kind }) => kind !== "calls")) {
    const last = candidates.at(-1);
    // An answer is dropped together with its question.
    if (group.kind === "answer" && last?.at(-1)?.kind === "user") last.push(group);
    else candidates.push([group]);
  }
  return without(groups, chooseCut({ candidates, subtract: (cut) => excess.remove(cut) }));
};

/** Replaces the old groups with a summary that the model writes. */
const summarize: Strategy = async (groups, { keep, summarize, budget }) => {
  const old = olderThan(groups, keep);
  // Skip the summary if there is little to summarize, or it would be paid for at every step and save nothing.
  if (countGroupTokens(old.filter(({ kind }) => kind !== "summary")) < countGroupTokens(groups) / 5) return groups;
  const text = await summarize(old);
  if (!text) return groups;
  const summary = fitGroup(summaryGroup(text), budget / 4);
  if (summary.tokens >= countGroupTokens(old)) return groups;
  const first = groups.findIndex(({ pinned }) => !pinned);
  return without(groups.with(first, summary), new Set(old));
};

export const summaryGroup = (text: string): Group =>
  createGroup("summary", [{ role: "user", content: textContent(SUMMARY_HEADING + text) }]);

const STRATEGIES = { digest, window, truncate, summarize };

/** Runs one stage of a pipeline, if its trigger has fired. */
export async function runStage(groups: Group[], stage: CompactionStage, inputs: StageInputs): Promise<Group[]> {
  const { strategy, when, keep } = stage;
  // Only dropping whole turns lowers their number.
  const dropsTurns = strategy === "truncate" && when.turns !== undefined;
  const kept = dropsTurns
    ? await runStage(groups, { strategy: "window", when: { turns: when.turns }, keep: 1 }, inputs)
    : groups;
  const excess = new Excess(kept, when, inputs.budget);
  const chooseCut = (plan: CutPlan) => inputs.cutPoints.choose(JSON.stringify(stage), plan, excess);
  return excess.remains ? STRATEGIES[strategy](kept, { ...inputs, keep, excess, chooseCut }) : kept;
}
