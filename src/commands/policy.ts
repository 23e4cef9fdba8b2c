import type { Settings } from "../settings/schema.js";

export type Ruling = { action: "allow" } | { action: "ask" } | { action: "deny"; reason: string };

/** With any of these, a command can do more than its first word says. */
const NOT_SIMPLE = /[;&|<>`\n\r(){}]|\$[[']/;

/** What the operator's rules say of a call: the strictest of what they say of its commands. */
export function rule({ policy, approval }: Pick<Settings, "policy" | "approval">, commands: string[]): Ruling {
  const otherwise = policy.otherwise ?? (approval === "never" ? "allow" : "ask");
  let ruling: Ruling = { action: "allow" };

  for (const command of commands.map((text) => text.trim())) {
    const matching = (patterns: typeof policy.deny) => patterns.find(({ regExp }) => regExp.test(command));
    const denied = matching(policy.deny);
    if (denied)
      return { action: "deny", reason: `The operator's policy denies commands that match /${denied.source}/.` };

    const action = matching(policy.ask)
      ? "ask"
      : !NOT_SIMPLE.test(command) && matching(policy.allow)
        ? "allow"
        : otherwise;
    if (action === "deny") {
      const allowed = policy.allow.map(({ source }) => `/${source}/`).join(", ");
      return { action, reason: `The operator's policy allows only single commands that begin with: ${allowed}.` };
    }
    if (action === "ask") ruling = { action };
  }

  return ruling.action === "ask" && approval === "never"
    ? {
        action: "deny",
        reason: "The operator's policy wants this command approved, and the setting approval is 'never'.",
      }
    : ruling;
}
