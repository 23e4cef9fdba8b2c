import type { Settings } from "../settings/schema.js";
import { toCommandLine, unquoteAll } from "../util/shell-quote.js";
import { runWithTimeLimit } from "../util/time-limit.js";
import type { ProgramSummary } from "./summary.js";
import { canChangeWhatRuns } from "./variables.js";

export type PolicyDecision = { action: "allow" } | { action: "ask" } | { action: "deny"; reason: string };

type PolicySettings = Pick<Settings, "policy" | "approval">;
type Patterns = Settings["policy"]["deny"];

export interface PolicyInput extends Pick<ProgramSummary, "language" | "commands" | "interactive"> {
  /** The names of the variables that the request and the container set. */
  variableNames: string[];
}

const STRICTNESS = { allow: 0, ask: 1, deny: 2 };

/** An operator's pattern, such as `curl.*sh`, can take minutes on a long command, and all requests wait meanwhile. */
const MAX_MATCHING_MS = 1000;
const TOO_SLOW: PolicyDecision = {
  action: "deny",
  reason: `The operator's policy could not be checked within ${MAX_MATCHING_MS} ms. Send a shorter command, and put long text in a file.`,
};

/** With any of these, a command can do more than its first word says. */
const NOT_SIMPLE = /[;&|<>`\n\r(){}]|\$[[']/;

const hasPatterns = ({ policy: { deny, ask, allow } }: PolicySettings): boolean =>
  deny.length + ask.length + allow.length > 0;

export const fallbackAction = ({ policy, approval }: PolicySettings): PolicyDecision["action"] =>
  policy.otherwise ?? (approval === "never" ? "allow" : "ask");

/** Whether a command fares better for being on the allow list than for being off it. */
export const hasAllowList = (settings: PolicySettings): boolean =>
  settings.policy.allow.length > 0 && fallbackAction(settings) !== "allow";

/** Whether a caller can have a terminal without an operator's approval. */
export function allowsAnyInput(settings: PolicySettings): boolean {
  const action = fallbackAction(settings);
  return action === "allow" || (action === "ask" && settings.approval === "client");
}

export function deniesTerminals(settings: PolicySettings): boolean {
  const action = fallbackAction(settings);
  return action === "deny" || (action === "ask" && settings.approval === "never");
}

export const deniesAllCommands = (settings: PolicySettings): boolean =>
  deniesTerminals(settings) &&
  settings.policy.allow.length === 0 &&
  (settings.policy.ask.length === 0 || settings.approval === "never");

/** Applies the operator's rules to a call. The call gets the strictest decision of any of its commands. */
export function evaluatePolicy(
  settings: PolicySettings,
  { language, commands, interactive, variableNames }: PolicyInput,
): PolicyDecision {
  const evaluateAll = () => commands.map((command) => evaluateText(settings, language, command.trim()));
  const decisions = hasPatterns(settings)
    ? (runWithTimeLimit(evaluateAll, MAX_MATCHING_MS) ?? [TOO_SLOW])
    : evaluateAll();

  // Patterns see only the text, and such a variable can make that text mean anything.
  const variable = variableNames.find(canChangeWhatRuns);
  if (variable) {
    const reason = `The variable ${variable} can change what a command runs, so the operator's policy denies every command while it is set.`;
    decisions.push(fallBack(settings, reason));
  }
  if (interactive) {
    const reason = `Its input could run anything, so the operator's policy denies ${interactive === "terminal" ? "a terminal" : "a process with an open stdin"}.`;
    decisions.push(fallBack(settings, reason));
  }

  const strictest = decisions.reduce((a, b) => (STRICTNESS[b.action] > STRICTNESS[a.action] ? b : a));
  if (strictest.action !== "ask" || settings.approval !== "never") return strictest;
  return {
    action: "deny",
    reason: "The operator's policy wants this command approved, and the setting approval is 'never'.",
  };
}

function evaluateText(settings: PolicySettings, language: PolicyInput["language"], text: string): PolicyDecision {
  const { deny, ask, allow } = settings.policy;
  // The library quotes every word of a list, and `git push` must still match `'git' 'push'`.
  const words = hasPatterns(settings) && unquoteAll(text);
  const spellings = words ? [text, toCommandLine(words)] : [text];
  const findMatch = (patterns: Patterns) =>
    language !== "image" && patterns.find(({ regExp }) => spellings.some((spelling) => regExp.test(spelling)));

  const denied = findMatch(deny);
  if (denied) return { action: "deny", reason: `The operator's policy denies commands that match /${denied.source}/.` };
  if (findMatch(ask)) return { action: "ask" };
  // The first word of Python code says nothing about what it does.
  if (language === "shell" && !NOT_SIMPLE.test(text) && findMatch(allow)) return { action: "allow" };

  const allowed = allow.map(({ source }) => `/${source}/`).join(", ");
  const hint = language === "image" ? " Give the service's program as 'service.command'." : "";
  return fallBack(settings, `The operator's policy allows only single commands that begin with: ${allowed}.${hint}`);
}

function fallBack(settings: PolicySettings, reasonIfDenied: string): PolicyDecision {
  const action = fallbackAction(settings);
  return action === "deny" ? { action, reason: reasonIfDenied } : { action };
}
