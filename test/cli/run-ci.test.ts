import { existsSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { APP_USER } from "../client/support.js";
import { says, site } from "../security/sites.js";
import { busyboxImage } from "../support/busybox-image.js";
import { folderWith } from "../support/folder.js";
import { shellyard } from "../support/run-program.js";
import { CTRL_D, inTerminal, watchShellyard } from "./support.js";

const busybox = await busyboxImage({ files: APP_USER });
const mirror = await site("mirror.test", says("package"), { tls: false });

const run = (args, options = {}) => shellyard(["run", ...args], { cwd: folderWith(), ...options });
const service = (name, script, parts) => ["--service", `${name}=shellyard/base,arg=node,arg=-e,arg=${script},${parts}`];
const read = (...path) => readFileSync(join(...path), "utf8");

describe("services", () => {
  test("get files, reach each other, and start in the order of their links", async () => {
    const cwd = folderWith({ greeting: "hello" });
    const db = 'let n = 0; http.createServer((q, r) => r.end(fs.readFileSync("/etc/greeting") + ++n)).listen(3000)';
    const app = 'http.createServer(async (q, r) => r.end(await (await fetch("http://db:4000")).text())).listen(3000)';
    const flags = [
      ...service("app", app, "port=80:3000,link=db,link=migrate,http=/"),
      ...service("migrate", 'fetch("http://db:4000")', "link=db,exit=0"),
      ...service("db", db, "port=4000:3000,file=greeting:/etc/greeting"),
    ];
    expect(await run([...flags, "curl -s app"], { cwd })).toEqual({ code: 0, stdout: "hello3", stderr: "" });
  });

  test("one that crashes is named, and logs are shown after a failure and written to files", async () => {
    const cwd = folderWith();
    const flags = [
      ...service("w", 'http.createServer(() => { throw Error("boom") }).listen(80)', "port=80"),
      ...service("calm", 'net.createServer().listen(81, () => console.log("all calm"))', "port=81"),
    ];
    const { code, stderr } = await run([...flags, "--service-logs", "logs/new", "curl -s w; sleep 0.5; exit 52"], {
      cwd,
    });
    expect([code, stderr]).toEqual([
      52,
      expect.stringMatching(/logs of calm end:\nall calm.*w \(.*exited with 1.*boom/s),
    ]);
    expect([read(cwd, "logs/new/calm.log"), read(cwd, "logs/new/w.log")]).toEqual([
      "all calm\n",
      expect.stringContaining("boom"),
    ]);
  });

  test("the first to fail ends the wait for the others, and its logs are kept", async () => {
    const cwd = folderWith();
    const flags = [
      ...service("slow", "setInterval(() => {}, 1000)", "port=80,wait=1h"),
      ...service("bad", 'console.log("no password"); process.exit(3)', "port=81"),
    ];
    const { code, stderr } = await run([...flags, "--service-logs", ".", "true"], { cwd });
    expect([code, stderr, read(cwd, "bad.log")]).toEqual([
      125,
      expect.stringMatching(/^shellyard: bad .*exited with 3/),
      "no password\n",
    ]);
  });
});

describe("a command that is stopped", () => {
  const TRAPS = `sh -c 'trap "sleep 0.3; echo flushed | tee report.txt; exit" TERM; echo on; sleep 600 & wait'; echo after`;

  test.for([[[]], [["-t"]]])("by its timeout writes its report first %j", async ([flags]) => {
    const cwd = folderWith();
    const { code, stdout } = await run(
      [...flags, "--no-stdin", "--timeout", "2s", "--grace", "2s", "--artifact", "*.txt", TRAPS],
      {
        cwd,
      },
    );
    expect([code, stdout.replace(/\r|Terminated\r\n/g, ""), read(cwd, "report.txt")]).toEqual([
      124,
      "on\nflushed\n",
      "flushed\n",
    ]);
  });

  test("by a signal does so too, and its artifacts come out", async () => {
    const cwd = folderWith();
    const job = watchShellyard(["run", "--artifact", "*.txt", TRAPS], { cwd });
    await job.sees("on");
    job.child.kill("SIGTERM");
    await job.sees("flushed");
    expect([await job.exited, read(cwd, "report.txt")]).toEqual([143, "flushed\n"]);
  });
});

describe("the image", () => {
  const Dockerfile = `FROM ${busybox} AS test
ARG WORD
RUN mkdir -p /app/lib && touch /app/lib/old && echo $WORD > /app/built
COPY . /context
USER app
WORKDIR /app
ENTRYPOINT ["sh", "-c", "echo $0 $(id -un) $PWD $(cat built) $(ls /context) $(ls)"]
CMD ["default"]
FROM ${busybox}
RUN false`;

  test("is built, and run as it was built", async () => {
    const cwd = folderWith({ Dockerfile, ".dockerignore": "Dockerfile\nsource", source: "", kept: "", "lib/old": "" });
    const build = ["--build", ".", "--target", "test", "--build-arg", "WORD=made", "--exclude", "Dockerfile"];
    const asBuilt = [...build, "--user", "image", "--workdir", "image", "--entrypoint", "image"];
    expect(await run(asBuilt, { cwd })).toMatchObject({
      code: 0,
      stdout: "default app /app made kept lib built kept lib source\n",
    });
    expect((await run([...asBuilt, "given"], { cwd })).stdout).toMatch(/^given app/);
    expect(await run(["--build", ".", "true"], { cwd })).toMatchObject({
      code: 125,
      stderr: expect.stringContaining("build failed"),
    });
  });

  test("is set up as root, and the command is not root", async () => {
    const setup = ["--image", busybox, "--setup", "echo noise; echo tool > /etc/tool"];
    expect(await run([...setup, "cat /etc/tool; id -u"])).toEqual({
      code: 0,
      stdout: "tool\n1000\n",
      stderr: "noise\n",
    });
    expect(await run(["--setup", "exit 4", "echo ran"])).toMatchObject({ code: 125, stdout: "" });
  });
});

test("--workdir is where to start, or where to copy to, and a stale artifact is named", async () => {
  const cwd = folderWith({ "packages/a/old.xml": "", root: "" });
  utimesSync(join(cwd, "packages/a/old.xml"), 1e9, 1e9);
  expect((await run(["-w", "packages/a", "pwd; ls ../../root"], { cwd })).stdout).toBe(
    "/mnt/data/packages/a\n../../root\n",
  );
  const { stdout, stderr } = await run(["-w", "/src/repo", "--artifact", "**/*.xml", "pwd; touch new.xml"], { cwd });
  expect([stdout, existsSync(join(cwd, "new.xml"))]).toEqual(["/src/repo\n", true]);
  expect(stderr).toContain("did not write them: packages/a/old.xml.");
});

test("-e wins over --env-file, and --no-stdin leaves stdin unread", async () => {
  const cwd = folderWith({ ".env": '\uFEFFA="from file"\r\nmy.b=file\r\n' });
  const flags = ["-e", "my.b=flag", "--env-file", ".env", "--no-stdin"];
  expect((await run([...flags, "printenv A my.b; cat"], { cwd, input: "unread" })).stdout).toBe("from file\nflag\n");
});

test("-E keeps a file's NODE_OPTIONS off this machine", async () => {
  const cwd = folderWith({ ".env": "NODE_OPTIONS=--require ./absent.js" });
  expect((await run(["-E", ".env", "echo $NODE_OPTIONS"], { cwd })).stdout).toBe("--require ./absent.js\n");
});

describe("the cache", () => {
  const INSTALL = `[ -e ~/.tool/package ] || { mkdir -p ~/.tool; curl -s ${mirror.url} > ~/.tool/package; }
    mkdir -p vendor/bin; ln -sf ../dep vendor/bin/dep; echo run >> vendor/dep; echo run >> .count; touch other`;

  test.for([[[]], [["--cache-file", "ci/cache.tar"]]])("holds its paths and no source %j", async ([flags]) => {
    const [cwd, home] = [folderWith({ "vendor/source": "" }), folderWith()];
    const env = { SHELLYARD_INTERNAL_HOSTS: mirror.internal, XDG_CACHE_HOME: home };
    const paths = ["~/.tool", "./vendor/", ".count"].flatMap((path) => ["--cache", path]);
    const job = (command) => run([...paths, ...flags, "--allow", mirror.domain, command], { cwd, env });
    mirror.requests.length = 0;

    expect(await job(`${INSTALL}; exit 1`)).toEqual({ code: 1, stdout: "", stderr: "" });
    rmSync(join(cwd, "vendor/source"));
    const second = await job(`find . ! -type d | sort; ${INSTALL}; cat ~/.tool/package vendor/bin/dep .count`);
    expect(second.stdout).toBe("./.count\n./vendor/bin/dep\n./vendor/dep\npackagerun\nrun\nrun\nrun\n");
    expect([mirror.requests.length, readdirSync(home).length]).toEqual([1, flags.length > 0 ? 0 : 1]);
  });

  test("keeps what --setup wrote, and a path that is this machine's home only by name", async () => {
    const cache = (path) => ["--cache", path, "--cache-file", join(cwd, "cache.tar")];
    const cwd = folderWith();
    const setup = [
      "--image",
      busybox,
      ...cache("/var/cache/tool"),
      "--setup",
      "mkdir -p /var/cache/tool; echo run >> /var/cache/tool/a",
    ];
    await run([...setup, "true"]);
    expect(await run([...setup, "cat /var/cache/tool/a"])).toEqual({ code: 0, stdout: "run\nrun\n", stderr: "" });
    const asRoot = await run(["--user", "root", ...cache("/root/x"), "touch /root/x"], { env: { HOME: "/root" } });
    expect(asRoot).toEqual({ code: 0, stdout: "", stderr: "" });
  });

  test("that is damaged, or has a wrong path, costs only a warning", async () => {
    const file = join(folderWith(), "cache.tar");
    writeFileSync(file, "no tar".repeat(200));
    const { code, stderr } = await run(["--cache", "absent", "--cache-file", file, "true"]);
    expect([code, stderr]).toEqual([0, expect.stringMatching(/not restored from.*has no \/mnt\/data\/absent/s)]);
  });
});

describe("a refused connection is explained", () => {
  test("with the flag or the setting that would allow it", async () => {
    const hosts = `https://proxy.golang.org ${mirror.url} http://localhost:${mirror.port}`;
    const { stderr } = await run(["--allow", `localhost:${mirror.port}`, `curl -s --noproxy '' ${hosts} > /dev/null`]);
    expect(stderr).toContain(
      `Refused: proxy.golang.org, ${mirror.domain}. If they are needed, add --allow go,${mirror.domain}`,
    );
    expect(stderr).toContain(`SHELLYARD_INTERNAL_HOSTS=localhost:${mirror.port}`);
  });

  test("where there is no network at all", async () => {
    expect((await run([`curl -sS ${mirror.url}`])).stderr).toContain("Give --allow");
  });
});

describe("at a terminal", () => {
  test("-t gives the command one, and a lone shell without it is told so", async () => {
    const withTty = inTerminal(["run", "-it", "sh"], { cwd: folderWith() });
    await withTty.answer("$ ", "[ -t 1 ] && echo $TERM-$((6 * 7)); exit 3");
    await withTty.sees("xterm-256color-42");
    expect(await withTty.exited).toBe(3);
    await inTerminal(["run", "bash"], { cwd: folderWith() }).sees("Give -t");
  });

  test("a failure opens a shell among its files, and keeps its exit code", async () => {
    const job = inTerminal(["run", "--shell-on-failure", "echo evidence > left; exit 7"], { cwd: folderWith() });
    await job.answer("$ ", "cat left");
    await job.sees("evidence");
    await job.sees("$ ");
    job.press(CTRL_D);
    expect(await job.exited).toBe(7);
  });
});

test.for([
  [["--artifact", "a", "--artifact-dir", "file/x"], "--artifact-dir: file/x cannot be written"],
  [["--artifact", "a", "--artifact-dir", "/proc/nope"], "--artifact-dir: /proc/nope cannot be written"],
  [["--save-snapshot", "file/x.tar"], "--save-snapshot: file/x.tar cannot be written"],
  [["--cache-file", "x.tar"], "Give at least one"],
  [["--workdir", "sub", "--exclude", "sub"], "was not copied in"],
  [["--workdir", "absent"], "no subfolder 'absent'"],
  [["--service", "a=x,port=1,link=b", "--service", "b=x,port=2,link=a"], "circle (a, b, a)"],
  [["--cpus", "9999"], "--cpus is over the"],
  [["--memory", "1m"], "--memory must be at least"],
])("%j is refused before the command runs", async ([flags, advice]) => {
  const result = await run([...flags, "echo ran"], { cwd: folderWith({ file: "", "sub/file": "" }) });
  expect(result).toEqual({ code: 125, stdout: "", stderr: expect.stringContaining(advice) });
});
