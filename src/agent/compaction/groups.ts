import type { Message } from "../../models/model.js";
import { sum } from "../../util/sum.js";
import { countMessageTokens } from "./tokens.js";

/** What compaction keeps or drops as a whole: one message, or one step's calls with all their results. */
export interface Group {
  kind: "system" | "user" | "answer" | "calls" | "summary";
  messages: Message[];
  tokens: number;
  /** The instructions and the current request, which are never dropped or changed. */
  pinned: boolean;
  /** Whether the `digest` strategy has shortened it. */
  digested?: boolean;
}

export const createGroup = (kind: Group["kind"], messages: Message[]): Group => ({
  kind,
  messages,
  tokens: sum(messages.map(countMessageTokens)),
  pinned: kind === "system",
});

export const countGroupTokens = (groups: Group[]): number => sum(groups.map(({ tokens }) => tokens));

export const SUMMARY_HEADING = "[Summary of the earlier conversation]\n";

export function addMessage(groups: Group[], message: Message): void {
  const last = groups.at(-1);
  if (message.role === "tool" && last) {
    last.messages.push(message);
    last.tokens += countMessageTokens(message);
  } else groups.push(createGroup(kindOf(message), [message]));
}

function kindOf(message: Message): Group["kind"] {
  if (message.role === "assistant") return message.calls.length > 0 ? "calls" : "answer";
  if (message.role === "system") return "system";
  const [first] = message.content;
  return first?.type === "text" && first.text.startsWith(SUMMARY_HEADING) ? "summary" : "user";
}

/** Where each turn begins. A run of user messages is one request. */
export function turnStarts(groups: Group[]): number[] {
  const starts: number[] = [];
  for (let index = 0; index < groups.length; index++)
    if (groups[index]?.kind === "user" && groups[index - 1]?.kind !== "user") starts.push(index);
  return starts;
}

export function toGroups(messages: Message[]): Group[] {
  const groups: Group[] = [];
  for (const message of messages) addMessage(groups, message);
  for (const group of groups.slice(turnStarts(groups).at(-1) ?? groups.length)) group.pinned ||= group.kind === "user";
  return groups;
}
