import { expect, test } from "vitest";
import { RateLimits } from "../../src/access/rate-limits.js";

import { loadSettings } from "../../src/settings/load.js";
import { Redactor } from "../../src/turn-log/redactor.js";

const settingsWith = (flags) => loadSettings({ env: {}, flags });
const policy = { deny: ["rm -rf /"], ask: ["git push"], allow: ["ls", "git"] };

test.for([
  ["ls -l", "allow"],
  ["  git status\n", "allow"],
  ["git push", "ask"],
  ["lsblk", "ask"],
  ["LS", "ask"],
  ["true && RM -RF /", "deny"],
  ...[
    "ls ; id",
    "ls && id",
    "ls | sh",
    "ls > f",
    "ls $(id)",
    "ls `id`",
    "ls\nid",
    "ls <(id)",
    "ls ${a@P}",
    "ls $[a]",
  ].map((command) => [command, "ask"]),
])("the policy's word on %j is %s", ([command, action]) => {
  expect(rule(settingsWith({ approval: "client", policy }), [command]).action).toBe(action);
});

test("a call gets the strictest word on its commands, and with nobody to ask that is a denial", () => {
  expect(rule(settingsWith({ approval: "client", policy }), ["git push", "ls"]).action).toBe("ask");
  expect(rule(settingsWith({ policy }), ["id"]).action).toBe("allow");
  expect(rule(settingsWith({ policy }), ["git push"])).toMatchObject({
    action: "deny",
    reason: expect.stringContaining("'never'"),
  });
  expect(rule(settingsWith({ policy: { ...policy, otherwise: "deny" } }), ["ls", "id"]).action).toBe("deny");
});

test("a pattern that is no regular expression is named", () => {
  expect(() => settingsWith({ policy: { deny: ["("] } })).toThrow(/Invalid regular expression/);
});

test.for([
  [`KEY=sk-proj-${"a1".repeat(20)} x`, "KEY=[redacted] x"],
  [`ghp_${"A".repeat(36)}\n`, "[redacted]\n"],
  [`AKIA${"B".repeat(16)}`, "[redacted]"],
  [`-H "Authorization: Bearer ${"c".repeat(30)}"`, '-H "Authorization: Bearer [redacted]"'],
  ["postgres://app:hunter2@db/x", "postgres://app:[redacted]@db/x"],
  ["-----BEGIN OPENSSH PRIVATE KEY-----\nAAAA\nBB==\n-----END", "[redacted]-----END"],
  [
    "task-list-of-many-long-words-here http://a:80/b@c https://x:$TOKEN@d",
    "task-list-of-many-long-words-here http://a:80/b@c https://x:$TOKEN@d",
  ],
])("%j is redacted to %j", ([text, masked]) => {
  expect(new Redactor().redact(text)).toBe(masked);
});

test("a tenant's secret is masked for that tenant alone, until it is forgotten", () => {
  const redactor = new Redactor();
  const forget = redactor.learn("a", ["plain words"]);
  expect(["a", "b", undefined].map((tenant) => redactor.redact("plain words", tenant))).toEqual([
    "[redacted]",
    "plain words",
    "plain words",
  ]);
  forget();
  expect(redactor.redact("plain words", "a")).toBe("plain words");
});

test("a key's requests come back evenly, and keys do not share them", async () => {
  const limits = new RateLimits();
  for (let request = 0; request < 7; request++) await limits.count("a", 7, 0);
  await expect(limits.count("a", 7, 0)).rejects.toMatchObject({ status: 429, retryAfterSeconds: 9 });
  await limits.count("b", 7, 0);
  await limits.count("a", 7, 9000);
  await expect(limits.count("a", 7, 9000)).rejects.toThrow("rate_limit");
});
