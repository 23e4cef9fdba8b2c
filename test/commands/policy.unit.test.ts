import { expect, test } from "vitest";
import { evaluatePolicy } from "../../src/commands/policy.js";
import { loadSettings } from "../../src/settings/load.js";
import { quoteAll } from "../../src/util/shell-quote.js";

const settingsWith = (flags) => loadSettings({ env: {}, flags });
const decide = (flags, commands, { language = "shell", variableNames = [] } = {}) =>
  evaluatePolicy(settingsWith(flags), { language, commands, variableNames });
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
])("the decision on %j is %s", ([command, action]) => {
  expect(decide({ approval: "client", policy }, [command]).action).toBe(action);
});

test("a call gets the strictest decision on its commands, and with nobody to ask that is a denial", () => {
  expect(decide({ approval: "client", policy }, ["git push", "ls"]).action).toBe("ask");
  expect(decide({ policy }, ["id"]).action).toBe("allow");
  expect(decide({ policy }, ["git push"])).toMatchObject({
    action: "deny",
    reason: expect.stringContaining("'never'"),
  });
  expect(decide({ policy: { ...policy, otherwise: "deny" } }, ["ls", "id"]).action).toBe("deny");
});

test("a pattern that is no regular expression is named", () => {
  expect(() => settingsWith({ policy: { deny: ["("] } })).toThrow(/Invalid regular expression/);
});

test.for([
  "PATH",
  "BASH_ENV",
  "BASH_FUNC_ls",
  "LD_PRELOAD",
  "GIT_SSH_COMMAND",
  "NODE_OPTIONS",
  "HOME",
  "npm_config_script_shell",
])("with %s set, an allowed command gets at least the action of `otherwise`", (name) => {
  const actionWith = (otherwise, command) =>
    decide({ approval: "client", policy: { ...policy, otherwise } }, [command], { variableNames: ["A", name] }).action;
  expect(["allow", "ask", "deny"].map((otherwise) => actionWith(otherwise, "ls"))).toEqual(["allow", "ask", "deny"]);
  expect(["git push", "rm -rf /"].map((command) => actionWith("allow", command))).toEqual(["ask", "deny"]);
});

test("ordinary variables change no decision", () => {
  const variableNames = ["CI", "NODE_ENV", "PYTHONUNBUFFERED", "MY_PATH", "PATHS", "path", "no_proxy", "GITHUB_TOKEN"];
  expect(decide({ policy: { ...policy, otherwise: "deny" } }, ["ls"], { variableNames }).action).toBe("allow");
});

test("Python code can be denied or asked about, and never passes for an allowed command", () => {
  const actionOf = (code) =>
    decide({ approval: "client", policy: { ...policy, otherwise: "deny" } }, [code], { language: "python" }).action;
  expect(["ls = 1", "os.system('git push')", "os.system('rm -rf /')"].map(actionOf)).toEqual(["deny", "ask", "deny"]);
});

test("an image's own entrypoint has no text for a pattern to match, so it gets `otherwise`", () => {
  const actionWith = (otherwise) =>
    decide({ policy: { deny: ["."], allow: [".*"], otherwise } }, ["<the entrypoint of x>"], { language: "image" })
      .action;
  expect(["allow", "deny"].map(actionWith)).toEqual(["allow", "deny"]);
});

test("a pattern that would take hours denies the call", () => {
  const decision = decide({ policy: { deny: ["a.*b.*c"] } }, ["ab".repeat(500_000)]);
  expect(decision).toMatchObject({ action: "deny", reason: expect.stringContaining("could not be checked") });
});

test.for([
  [quoteAll(["git", "push", "a 'b' 'c'"]), { deny: ["git push"] }, "deny"],
  ["'git' 'push'", { deny: ["'git' 'push'"] }, "deny"],
  ["'git' 'push'", { ask: ["git push"], allow: ["'git'"] }, "ask"],
  ["'npm' 'test'", { allow: ["npm test"], otherwise: "deny" }, "allow"],
  ["'npm' 'test'", { allow: ["'npm' 'test'"], otherwise: "deny" }, "allow"],
  ["'npm test'", { allow: ["npm test"], otherwise: "deny" }, "deny"],
  ["'npm'x 'test'", { allow: ["npm test"], otherwise: "deny" }, "deny"],
  ["'npm' 'test' ; 'id'", { allow: ["npm test"], otherwise: "deny" }, "deny"],
  ["ls", { deny: ["'"] }, "allow"],
])("the quoted words %j under the policy %j get %s", ([command, policy, action]) => {
  expect(decide({ approval: "client", policy: { otherwise: "allow", ...policy } }, [command]).action).toBe(action);
});
