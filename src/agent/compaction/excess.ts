import type { Trigger } from "../../settings/compaction.js";
import { sum } from "../../util/sum.js";
import { countGroupTokens, type Group, turnStarts } from "./groups.js";

/** A cut goes this far under a limit on tokens, so that the next one is not due for many steps. */
const SLACK = 0.4;

/** How far the groups are over each of a trigger's limits. Removing a group updates it in constant time. */
export class Excess {
  private readonly over: Record<keyof Trigger, number>;
  /** In tokens. It is 0 if the limit on tokens was not exceeded. */
  private readonly slack: number;

  constructor(groups: Group[], trigger: Trigger, budget: number) {
    const { messages = Infinity, turns = Infinity, groups: maxGroups = Infinity, tokens = Infinity } = trigger;
    const maxTokens = typeof tokens === "string" ? (Number.parseInt(tokens, 10) / 100) * budget : tokens;
    this.over = {
      messages: sum(groups.map((group) => group.messages.length)) - messages,
      turns: turnStarts(groups).length - turns,
      groups: groups.length - maxGroups,
      tokens: countGroupTokens(groups) - maxTokens,
    };
    this.slack = this.over.tokens > 0 ? maxTokens * SLACK : 0;
  }

  get remains(): boolean {
    const { messages, turns, groups, tokens } = this.over;
    return Math.max(messages, turns, groups, tokens) > 0;
  }

  /** Whether the groups are under the limit on tokens by this many times the slack. */
  isUnderBy(slacks: number): boolean {
    return -this.over.tokens >= this.slack * slacks;
  }

  save(tokens: number): void {
    this.over.tokens -= tokens;
  }

  /** For a strategy that can save only so much. It would otherwise save a little at every step, and never have enough. */
  settleFor(tokens: number): void {
    this.over.tokens = Math.min(this.over.tokens, tokens - this.slack);
  }

  remove(groups: Group[], turns = 0): void {
    this.save(countGroupTokens(groups));
    this.over.messages -= sum(groups.map((group) => group.messages.length));
    this.over.groups -= groups.length;
    this.over.turns -= turns;
  }
}
