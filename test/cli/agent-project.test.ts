import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { compare } from "../../src/cli/agent/changes.js";
import { ProjectFolder } from "../../src/cli/agent/project-folder.js";
import { IgnoreRules } from "../../src/client/files/ignore-rules.js";
import { walkFolder } from "../../src/client/files/walk-folder.js";
import { collect } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { agentSetUp, CTRL_D, LITERAL } from "./support.js";

const read = (root, path) => readFileSync(join(root, path), "utf8");
const inProject = (root, ...rest) => [...LITERAL, "--yes", "--project", root, ...rest];

test("a project goes in without what git ignores, and without Shellyard's own files", async () => {
  const root = folderWith({
    ".gitignore": "*.log\nbuild/\n",
    ".git/info/exclude": "private\n",
    "sub/.gitignore": "!kept.log\n/here\n",
    ...Object.fromEntries(
      ["a.log", "build/x", "private", "here", "sub/here", "sub/kept.log", "shellyard.yaml", "data/api-key"].map(
        (path) => [path, ""],
      ),
    ),
  });
  symlinkSync("here", join(root, "link"));
  const agent = await agentSetUp(join(root, "data"));
  const { stdout } = await agent.run(inProject(root, "find . ! -type d | LC_ALL=C sort"));
  expect(stdout).toBe("./.gitignore\n./here\n./link\n./sub/.gitignore\n./sub/kept.log\n");
});

test("a folder inside a repository follows the rules above it, even if they ignore the folder itself", async () => {
  const top = folderWith({ ".git/HEAD": "", ".gitignore": ".env\nwork/\n", "work/app/.env": "", "work/app/main": "" });
  const entries = await collect(walkFolder(new IgnoreRules(join(top, "work/app"))));
  expect(entries.map(({ path }) => path)).toEqual(["main"]);
});

test("changes are shown as a diff, and copied back only on request", async () => {
  const root = folderWith({ ".gitignore": "*.log", edit: "one\ntwo\n", "old/gone": "x", swap: "x", plain: "x" });
  chmodSync(join(root, "edit"), 0o600);
  const agent = await agentSetUp();
  const work = `sed -i s/two/three/ edit; rm -r old swap; mkdir swap; printf '\\0\\377' > swap/é; chmod -x plain
    ln -s ../edit swap/link; ln edit twin; touch noise.log`;
  expect((await agent.run(inProject(root, work))).stderr).toContain("7 changes not copied back");

  const { stdout } = await agent.run(["--resume", "--diff"]);
  expect(stdout).toContain("--- a/edit\n+++ b/edit\n@@ -1,2 +1,2 @@\n one\n-two\n+three\n");
  expect(read(root, "edit")).toBe("one\ntwo\n");

  expect((await agent.run(["--resume", "--apply"])).code).toBe(0);
  expect(readdirSync(root).sort()).toEqual([".gitignore", "edit", "plain", "swap", "twin"]);
  expect([read(root, "edit"), read(root, "twin")]).toEqual(["one\nthree\n", "one\nthree\n"]);
  expect(readFileSync(join(root, "swap/é"))).toEqual(Buffer.from([0, 255]));
  expect(readlinkSync(join(root, "swap/link"))).toBe("../edit");
  expect(["edit", "plain"].map((name) => statSync(join(root, name)).mode & 0o711)).toEqual([0o600, 0o600]);
  expect((await agent.run(["--resume", "--diff"])).stderr).toContain("no changes");
});

test("a file that the user has changed meanwhile is overwritten only after a question", async () => {
  const root = folderWith({ both: "old", mine: "old", theirs: "old" });
  const agent = await agentSetUp();
  await agent.run(inProject(root, "echo model | tee both > theirs"));
  for (const name of ["both", "mine"]) writeFileSync(join(root, name), "user");
  const { code, stderr } = await agent.run(["--resume", "--apply"]);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("Not copied: both") });
  expect(["both", "mine", "theirs"].map((name) => read(root, name))).toEqual(["user", "user", "model\n"]);

  const terminal = agent.open(["--resume"]);
  await terminal.sees("you>");
  terminal.press(CTRL_D);
  await terminal.answer("d for the diff]", "d");
  await terminal.sees("+model");
  await terminal.answer("d for the diff]", "y");
  await terminal.answer("Overwrite yours?", "y");
  await terminal.exited;
  expect(read(root, "both")).toBe("model\n");
});

test("nothing that comes back leads outside the folder, or into .git", async () => {
  const top = folderWith({ "outside/file": "safe", "project/.git/config": "safe", "project/sub/file": "" });
  const [root, outside] = [join(top, "project"), join(top, "outside")];
  symlinkSync("../outside", join(root, "door"));
  const agent = await agentSetUp();
  const work = `mkdir -p .git .GIT sub/.git; echo bad | tee .git/config .GIT/config sub/.git/config
    ln -s ${outside} absolute; ln -s ../outside up; ln -s . self; ln -s self/../outside sly
    ln -s .git/config git; ln -s door/file through; mkfifo pipe`;
  const { stderr } = await agent.run(inProject(root, "--apply", work));
  for (const name of [".GIT/config", "absolute", "up", "sly", "git", "through", "pipe"])
    expect(stderr).toContain(`refused ${name}:`);
  expect(readdirSync(root).sort()).toEqual([".git", "door", "self", "sub"]);
  expect(readdirSync(join(root, "sub"))).toEqual(["file"]);

  // The user makes a link where the container has a folder.
  await agent.run(["--resume", "--yes", "mkdir late; echo bad > late/file"]);
  symlinkSync(outside, join(root, "late"));
  expect((await agent.run(["--resume", "--apply"])).stderr).toContain("Not copied: late/file");
  expect([read(outside, "file"), read(root, ".git/config")]).toEqual(["safe", "safe"]);
});

test("an unreadable folder is an error, and is not taken for a deletion", async () => {
  const root = folderWith({ "sub/file": "kept" });
  const { code, stderr } = await (await agentSetUp()).run(inProject(root, "--apply", "chmod 0 sub"));
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining("cannot be read") });
  expect(existsSync(join(root, "sub/file"))).toBe(true);
});

test("an archive that no honest tar would write yields no change", async () => {
  const root = join(folderWith({ "project/file": "" }), "project");
  const archive = pack();
  const names = ["../up", `${root}-absolute`, "a/../../up", ".git/hooks/x", ".g\u200cit/x", "large"];
  for (const name of names) archive.entry({ name }, name === "large" ? "x".repeat(100) : "x");
  archive.finalize();
  const { changes, refused } = await compare(Readable.from(archive), {
    ...{ folder: new ProjectFolder(root), rules: new IgnoreRules(root), baseline: new Map() },
    ...{ maxBytes: 50, maxArchiveBytes: 1e6 },
  });
  expect({ changes, refused: refused.map(({ path }) => path) }).toEqual({ changes: [], refused: names });
});
