import { createHash, randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import {
  CommandExitError,
  FileNotFoundError,
  InvalidArgumentError,
  NotEnoughSpaceError,
  Sandbox,
  TimeoutError,
} from "e2b";
import { describe, expect, test } from "vitest";
import { e2bAt, printed } from "../support/e2b.js";
import { serverForFile, serverForTest } from "../support/server.js";

const sandbox = await Sandbox.create({ ...e2bAt(await serverForFile({ root: "allowed" })), timeoutMs: 3_600_000 });
const { commands, files, pty, git } = sandbox;

describe("commands", () => {
  test("give their output and exit code, in a login shell of their user", async () => {
    await files.write(".profile", "export FROM_PROFILE=yes");
    expect(await printed(sandbox, 'echo "$FROM_PROFILE $X $PWD"', { cwd: "/tmp", envs: { X: "é" } })).toBe(
      "yes é /tmp\n",
    );
    expect(await printed(sandbox, "echo $PATH", { envs: { PATH: "/bin:/own" } })).toBe("/bin:/own\n");
    expect(await printed(sandbox, "echo $(whoami) $PWD", { user: "root" })).toBe("root /root\n");
    const failure = await commands.run("echo out; echo err >&2; exit 3").catch((error) => error);
    expect([failure instanceof CommandExitError, failure.exitCode, failure.stdout, failure.stderr]).toEqual([
      true,
      3,
      "out\n",
      "err\n",
    ]);
    await expect(commands.run("true", { cwd: "absent" })).rejects.toThrow(/did not start.*\/home\/user\/absent/);
    await expect(commands.run("true", { user: "absent" })).rejects.toThrow(InvalidArgumentError);
  });

  test("lose none of a large output to a slow reader", async () => {
    const pause = sleep(500);
    const { stdout } = await commands.run("seq 3000000", { onStdout: () => pause });
    expect(`${createHash("md5").update(stdout).digest("hex")}  -\n`).toBe(
      await printed(sandbox, "seq 3000000 | md5sum"),
    );
  });

  test("in the background are listed, fed, reconnected to and killed", async () => {
    const reader = await commands.run("cat", { background: true, stdin: true, envs: { A: "b" } });
    await reader.disconnect();
    expect(await commands.list()).toEqual([
      { pid: reader.pid, cmd: "/bin/bash", args: ["-l", "-c", "cat"], envs: { A: "b" } },
    ]);
    const again = await commands.connect(reader.pid);
    await commands.sendStdin(reader.pid, "x".repeat(3 << 20));
    await commands.closeStdin(reader.pid);
    expect((await again.wait()).stdout).toHaveLength(3 << 20);

    const sleeper = await commands.run("sleep 600 | cat", { background: true });
    expect([await sleeper.kill(), await sleeper.kill(), await commands.list()]).toEqual([true, false, []]);
    await expect(sleeper.wait()).rejects.toMatchObject({ exitCode: 137 });
  });

  test("are killed at their timeout", async () => {
    await expect(commands.run("sleep 987", { timeoutMs: 500 })).rejects.toThrow(TimeoutError);
    await expect.poll(() => printed(sandbox, "pgrep -x sleep || true")).toBe("");
  });

  test("read no profile under an allow list, and spend their timeout waiting for an operator too", async () => {
    const server = await serverForTest({ approval: "operator", policy: { allow: ["ls"] } });
    const guarded = await Sandbox.create(e2bAt(server));
    await guarded.files.write(".bash_profile", "echo profile");
    expect(await printed(guarded, "ls")).toBe("");

    const late = guarded.commands.run("sleep 7.9; touch late", { timeoutMs: 8000 }).catch((error) => error);
    const pending = async () => (await server.client.get("/approvals?status=pending")).data;
    await expect.poll(pending).toHaveLength(1);
    await sleep(500);
    await server.client.post(`/approvals/${(await pending())[0].id}`, { body: { approve: true } });
    expect(await late).toBeInstanceOf(Error);
    await expect.poll(() => guarded.commands.list()).toEqual([]);
    expect(await printed(guarded, "ls")).toBe("");
  });

  test("can have a terminal, which follows its size", async () => {
    let screen = "";
    const terminal = await pty.create({ cols: 80, rows: 24, onData: (bytes) => (screen += Buffer.from(bytes)) });
    await pty.resize(terminal.pid, { cols: 101, rows: 33 });
    await pty.sendInput(terminal.pid, Buffer.from("stty size; exit\n"));
    await terminal.wait();
    expect(screen).toContain("33 101");
  });

  test("serve the git helpers", async () => {
    await git.init("origin", { initialBranch: "main" });
    await files.write("origin/file", "tracked");
    await git.add("origin");
    await git.commit("origin", "First");
    await git.clone("/home/user/origin", { path: "clone" });
    await git.createBranch("clone", "side");
    expect([await files.read("clone/file"), await git.status("clone")]).toMatchObject([
      "tracked",
      { currentBranch: "side", isClean: true },
    ]);
  });
});

describe("files", () => {
  test("are written, described, listed, moved and removed", async () => {
    const metadata = { kind: "note" };
    await files.write(
      [
        { path: 'tree/a "é".txt', data: "1" },
        { path: "~/tree/sub/empty", data: "" },
      ],
      { metadata },
    );
    await commands.run("ln -s sub tree/link; ln -s nowhere tree/broken");
    expect((await files.list("tree", { depth: 2 })).map(({ name, type }) => `${type} ${name}`)).toEqual([
      'file a "é".txt',
      "symlink broken",
      "dir link",
      "dir sub",
      "file empty",
    ]);
    expect(await files.rename('tree/a "é".txt', "moved/b")).toMatchObject({
      path: "/home/user/moved/b",
      size: 1,
      owner: "user",
      permissions: "-rw-r--r--",
      metadata,
    });
    expect([
      await files.read("tree/sub/empty"),
      await files.makeDir("new/deep"),
      await files.makeDir("new/deep"),
    ]).toEqual(["", true, false]);
    await files.remove("tree");
    expect(await files.exists("tree")).toBe(false);
    await expect(files.read("tree/sub/empty")).rejects.toThrow(FileNotFoundError);
    await expect(files.read("new")).rejects.toThrow("is a folder");
  });

  test.for([{}, { gzip: true }, { useOctetStream: true }])("travel as bytes with %j", async (options) => {
    const bytes = randomBytes(5 << 20);
    await files.write("large", new Blob([bytes]), options);
    const stream = await files.read("large", { format: "stream" });
    expect(Buffer.from(await new Response(stream).arrayBuffer()).equals(bytes)).toBe(true);
  });

  test("have signed URLs, which a browser only saves", async () => {
    const form = new FormData();
    form.append("file", new Blob(["<script>"]));
    await fetch(await sandbox.uploadUrl("page.html"), { method: "POST", body: form });
    const url = await sandbox.downloadUrl("page.html", { useSignatureExpiration: 60 });
    const answer = await fetch(url);
    expect([await answer.text(), answer.headers.get("content-type")]).toEqual(["<script>", "application/octet-stream"]);
    const refused = [
      fetch(url.replace("page.html", "large")),
      fetch(url, { method: "POST" }),
      fetch(await sandbox.downloadUrl("large", { useSignatureExpiration: -5 })),
    ];
    expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([401, 401, 401]);
  });

  test("have signed URLs whose user no header can change", async () => {
    await commands.run("echo mine > ~/whose");
    await commands.run("echo root > /root/whose", { user: "root" });
    const answer = await fetch(await sandbox.downloadUrl("whose"), {
      headers: { authorization: `Basic ${btoa("root:")}` },
    });
    expect(await answer.text()).toBe("mine\n");
  });

  test("that root cannot move either fail for root's reason", async () => {
    await commands.run("mkdir -p /opt/from/a /opt/onto/b", { user: "root" });
    await expect(files.rename("/opt/from", "/opt/onto")).rejects.toThrow(/not empty|exists/);
  });

  test("are watched, in new folders too", async () => {
    await files.makeDir("watched");
    const events = [];
    const watcher = await files.watchDir("watched", ({ type, name }) => events.push(`${type} ${name}`), {
      recursive: true,
    });
    for (const [command, expected] of [
      ["mkdir sub", ["create sub"]],
      ["echo 1 > sub/a", ["create sub/a", "write sub/a"]],
      ["chmod 600 sub/a", ["chmod sub/a"]],
      ["mv sub/a b", ["rename sub/a", "create b"]],
      ["rm -r b sub", ["remove b", "remove sub"]],
    ]) {
      await commands.run(command, { cwd: "watched" });
      await expect.poll(() => events).toEqual(expected);
      events.length = 0;
    }
    await commands.run("for i in $(seq 8000); do echo a > f$i; done", { cwd: "watched" });
    await expect.poll(() => events.filter((event) => event.startsWith("create")).length).toBe(8000);
    await watcher.stop();
  });

  test("go anywhere where root is allowed, and belong to their user", async () => {
    await files.write("/app/new/file", "x");
    expect(await printed(sandbox, "stat -c %U /app /app/new/file")).toBe("user\nuser\n");
    await files.remove("/app");
    expect(await files.exists("/app")).toBe(false);
  });

  test("stay within the user's rights and the disk limit elsewhere", async () => {
    const { files } = await Sandbox.create(e2bAt(await serverForTest({ max_disk: "10m" })));
    await expect(files.write("/etc/ld.so.preload", "")).rejects.toThrow("lacks the right");
    await expect(files.read("/etc/shadow")).rejects.toThrow("lacks the right");
    for (const path of ["/var/lib/dpkg/lock", "/proc/self/maps"])
      await expect(files.read(path), path).rejects.toThrow("lacks the right");
    await expect(files.remove("/etc/passwd")).rejects.toThrow("lacks the right");
    await expect(files.write("file", "", { user: "root" })).rejects.toThrow("the setting root");
    await expect(files.write("one", new Blob([Buffer.alloc(11 << 20)]))).rejects.toThrow("max_disk");
    await files.remove("one");
    const uploads = [..."abcdef"].map((name) => files.write(name, new Blob([Buffer.alloc(9 << 20)])));
    await expect(Promise.all(uploads)).rejects.toThrow(NotEnoughSpaceError);
    await Promise.allSettled(uploads);
    expect((await files.list(".")).reduce((sum, { size }) => sum + size, 0)).toBeLessThan(30 << 20);
  });
});
