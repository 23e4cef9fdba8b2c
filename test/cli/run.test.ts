import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startEmbedding } from "../client/support.js";
import { says, site } from "../security/sites.js";
import { API_KEY } from "../support/api.js";
import { busyboxImage } from "../support/busybox-image.js";
import { folderWith } from "../support/folder.js";
import { shellyard } from "../support/run-program.js";
import { serverForTest } from "../support/server.js";
import { CLI, quickEnv } from "../support/server-process.js";

const busybox = await busyboxImage();
const allowed = await site("allowed.test", says("reached"), { tls: false });
const other = await site("other.test", says("reached"), { tls: false });

const run = (args, options = {}) => shellyard(["run", ...args], { cwd: folderWith(), ...options });
const filesIn = (folder) => readdirSync(folder, { recursive: true }).sort();

test("stdin, stdout, stderr and the exit code pass through byte for byte", () => {
  const input = randomBytes(8 << 20);
  const options = { cwd: folderWith(), env: quickEnv, input, maxBuffer: 1 << 26 };
  const { status, stdout, stderr } = spawnSync(process.execPath, [CLI, "run", "tee /dev/stderr; exit 42"], options);
  expect([status, stdout.equals(input), stderr.equals(input)]).toEqual([42, true, true]);
});

test("the folder goes in without what git ignores, plus what is included", async () => {
  const names = ["src/a.js", ".env", "x.log", "build/keep/b.js", "build/drop/c.js", "cache/d", ".git/HEAD"];
  const cwd = folderWith({
    ".gitignore": ".env\n*.log\nbuild/\ncache/\n",
    ...Object.fromEntries(names.map((name) => [name, ""])),
  });
  const { stdout } = await run(["--include", ".env", "--include", "build/*/b.js", "find", ".", "-type", "f"], { cwd });
  expect(stdout.trim().split("\n").sort()).toEqual(["./.env", "./.gitignore", "./build/keep/b.js", "./src/a.js"]);
});

test("after a timeout the code is 124, and artifacts still come out, safely", async () => {
  const cwd = folderWith();
  const script =
    "mkdir -p out/.git; echo r > out/r.xml; touch out/x.txt out/.git/h.xml top; ln -s /etc/passwd out/l.xml";
  const globs = ["out/**/*.xml", "top", "none/*"].flatMap((glob) => ["--artifact", glob]);
  const { code, stderr } = await run(["--timeout", "2s", ...globs, `${script}; sleep 60`], { cwd });
  expect([code, filesIn(cwd)]).toEqual([124, ["out", "out/r.xml", "top"]]);
  expect(stderr).toMatch(/timed out.*Skipped out\/l.xml.*No file matches none/s);
});

test("the image, the user, variables and limits are as asked", async () => {
  const limits = "cd /sys/fs/cgroup; cat memory.max cpu.max memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us";
  const flags = [
    "--image",
    busybox,
    "--user",
    "1234:99",
    "--memory",
    "128m",
    "--cpus",
    "0.5",
    "-e",
    "A=b=c",
    "-e",
    "B",
  ];
  const { stdout } = await run([...flags, `echo $A $B $(id -u) $(id -g); ${limits}`], { env: { B: "passed" } });
  expect(stdout).toMatch(/^b=c passed 1234 99\n134217728\n50000\b/);
});

test("only an allowed domain is reached", async () => {
  const env = { SHELLYARD_INTERNAL_HOSTS: `${allowed.internal},${other.internal}` };
  const { stdout } = await run(["--allow", allowed.domain, `curl -s ${allowed.url}; curl -fs ${other.url}`], { env });
  expect([stdout, other.requests]).toEqual(["reached", []]);
});

test("a saved snapshot carries files to the next run, under the folder's own", async () => {
  const file = join(folderWith(), "deps.tar");
  const first = await run(["--snapshot", file, "--save-snapshot", file, "echo dep > dep; echo old > source"]);
  expect(first).toMatchObject({ code: 0, stderr: expect.stringContaining("no snapshot") });
  const [cwd, out] = [folderWith({ source: "new\n" }), folderWith()];
  const flags = ["--snapshot", file, "--artifact", "all", "--artifact-dir", out];
  expect((await run([...flags, "cat dep source > all; false"], { cwd })).code).toBe(1);
  expect(readFileSync(join(out, "all"), "utf8")).toBe("dep\nnew\n");
});

test("Ctrl-C ends it with 130, and leaves nothing", async () => {
  const { child, exited, leftovers } = await startEmbedding([CLI, "run", "echo up; sleep 600"]);
  child.kill("SIGINT");
  expect(await exited).toEqual([130, null]);
  expect(await leftovers()).toEqual([]);
});

test("a reader that goes away ends it, as in any pipeline", async () => {
  const { child, exited, leftovers } = await startEmbedding([CLI, "run", "yes"]);
  child.stdout.destroy();
  expect(await exited).toEqual([141, null]);
  expect(await leftovers()).toEqual([]);
});

test.for([
  [["--timeout", "soon"], "such as 90s"],
  [["--service", "db=postgres"], "port=PORT"],
  [["--artifact", "../x"], "inside the folder"],
  [["--allow", "https://example.test/"], "no scheme"],
])("%s is refused with 125", async ([flags, advice]) => {
  expect(await run([...flags, "true"])).toMatchObject({ code: 125, stderr: expect.stringContaining(advice) });
});

test("run --url, ps and rm work on a server", async () => {
  const server = await serverForTest();
  const at = ["--url", server.baseUrl, "--api-key", API_KEY];
  const listed = async () => JSON.parse((await shellyard(["ps", "--json", ...at])).stdout).map(({ id }) => id);
  expect((await run([...at, "echo", "--version"])).stdout).toBe("--version\n");
  const [first, second] = [await server.create({ name: "first" }), await server.create()];
  expect((await shellyard(["ps", ...at])).stdout).toMatch(new RegExp(`${first.slice(-8)} +first +shellyard/base`));

  expect((await shellyard(["rm", first, "typo", ...at])).stderr).toContain("'typo'");
  expect(await listed()).toEqual([first, second]);
  const removed = await shellyard(["rm", "--json", first.slice(-8), ...at]);
  expect(JSON.parse(removed.stdout)).toMatchObject([{ id: first, deleted: true }]);
  expect((await shellyard(["rm", "--all", ...at])).stdout).toBe(`${second}\n`);
  expect(await listed()).toEqual([]);
});
