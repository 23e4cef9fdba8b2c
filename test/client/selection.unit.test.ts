import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { beforeEach, expect, test, vi } from "vitest";
import { packPath } from "../../src/client/files/pack-path.js";
import { selectEntries } from "../../src/client/files/selection.js";
import { folderWith } from "../support/folder.js";

beforeEach(() => {
  const home = folderWith({ ignore: "*.secret\n.idea/\n" });
  const config = `[user]\nname = a\nemail = a@example.test\n[protocol "file"]\nallow = always\n[core]\nexcludesFile = ${home}/ignore`;
  writeFileSync(join(home, "config"), config);
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(home, "config"));
});

const git = (cwd, ...args) => execFileSync("git", args, { cwd, encoding: "utf8", stdio: "pipe" });

/** A repository that tracks all these files, whatever it ignores. */
function repositoryWith(files) {
  const root = folderWith(files);
  for (const args of ["init -q", "add -f .", "commit -qm first"]) git(root, ...args.split(" "));
  return root;
}

function add(root, ...paths) {
  for (const path of paths) {
    mkdirSync(join(root, path, path.endsWith("/") ? "." : ".."), { recursive: true });
    if (!path.endsWith("/")) writeFileSync(join(root, path), "");
  }
}

async function select(root, options = {}) {
  const [paths, warnings] = [[], []];
  for await (const { path } of selectEntries(root, { gitignore: true, ...options }, ({ message }) =>
    warnings.push(message),
  ))
    paths.push(path);
  return { paths: paths.sort(), warnings };
}

async function copyWithGit(root) {
  const copy = folderWith();
  execFileSync("tar", ["-x"], {
    cwd: copy,
    input: await buffer(await packPath(root, { gitignore: true, include: [".git"] })),
  });
  return copy;
}

test("git decides: a tracked file goes in, and one that any of its rules names does not", async () => {
  const root = repositoryWith({ ".gitignore": "*.log\nbuild/\n", "kept.log": "", "build/kept": "" });
  add(root, "new", "new.log", "build/new", "key.secret", ".idea/x", "empty/deeper/", "fresh/file", "fresh/key.secret");
  expect(await select(root)).toEqual({
    paths: [".gitignore", "build", "build/kept", "empty", "empty/deeper", "fresh", "fresh/file", "kept.log", "new"],
    warnings: [],
  });
  expect((await select(join(root, "fresh"))).paths).toEqual(["file"]);
  expect((await select(join(root, "empty"))).paths).toEqual(["deeper"]);
  add(root, ".idea/key.secret", ".idea/old.log");
  expect((await select(join(root, ".idea"))).paths).toEqual(["x"]);
});

test("a repository's monitor is not run, and a hook's variables do not mislead", async () => {
  const root = repositoryWith({ monitor: '#!/bin/sh\ntouch "$0.ran"' });
  git(root, "config", "core.fsmonitor", join(root, "monitor"));
  vi.stubEnv("GIT_DIR", join(repositoryWith({ other: "" }), ".git"));
  expect((await select(root)).paths).toEqual(["monitor"]);
  expect(existsSync(join(root, "monitor.ran"))).toBe(false);
});

test("a submodule has its own rules, and works where .git is included", async () => {
  const root = repositoryWith({ ".gitignore": "*.log\nbuild/\n" });
  git(root, "submodule", "add", repositoryWith({ ".gitignore": "*.tmp", "fixture.log": "", "build/x": "" }), "sub");
  add(root, "sub/new.log", "sub/new.tmp");
  const { paths } = await select(root);
  expect(paths.filter((path) => path.startsWith("sub/"))).toEqual(
    [".gitignore", "build", "build/x", "fixture.log", "new.log"].map((name) => `sub/${name}`),
  );
  for (const [copied, folder] of [
    [root, "sub"],
    [join(root, "sub"), "."],
  ]) {
    const inCopy = join(await copyWithGit(copied), folder);
    expect(git(inCopy, "rev-parse", "--show-toplevel").trim()).toBe(inCopy);
  }
});

test("a worktree obeys info/exclude, and gets a .git that stands alone", async () => {
  const [main, worktree] = [repositoryWith({ file: "" }), join(folderWith(), "tree")];
  writeFileSync(join(main, ".git/info/exclude"), "local.env");
  git(main, "worktree", "add", "-b", "side", worktree);
  add(worktree, "local.env", "staged");
  git(worktree, "add", "staged");
  expect((await select(worktree)).paths).toEqual(["file", "staged"]);

  const copy = await copyWithGit(worktree);
  expect(git(copy, "rev-parse", "--absolute-git-dir").trim()).toBe(join(copy, ".git"));
  expect(git(copy, "status", "-sb")).toBe("## side\nA  staged\n");
});

test("without git the .gitignore files decide, with a warning if git is there and fails", async () => {
  const root = folderWith({ ".git/HEAD": "", ".gitignore": "*.log", "a.log": "", b: "" });
  expect(await select(root)).toEqual({
    paths: [".gitignore", "b"],
    warnings: [expect.stringContaining("global excludes")],
  });
  vi.stubEnv("PATH", folderWith());
  expect(await select(root)).toEqual({ paths: [".gitignore", "b"], warnings: [] });
});

test("exclude wins over include, and what cannot be copied or matches nothing is named", async () => {
  const root = repositoryWith({ ".gitignore": "*.env", "docs/big": "" });
  add(root, "a.env", "b.env");
  writeFileSync(Buffer.from(join(root, "caf\xe9"), "latin1"), "");
  symlinkSync("../base.json", join(root, "out"));
  const { paths, warnings } = await select(root, {
    include: ["*.env", "none.txt"],
    exclude: ["b.env", "docs", "gone"],
  });
  expect(paths).toEqual([".gitignore", "a.env", "out"]);
  expect(warnings.join("\n")).toMatch(/'none.txt'.*\n.*'gone'.*\n.*not UTF-8.*caf.*\n.*out of the folder.*: out\.$/);
});
