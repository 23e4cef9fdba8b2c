import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync, readFileSync, readlinkSync, statSync, symlinkSync, utimesSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { inspect } from "node:util";
import { Agent, OpenAIProvider, Runner, setTracingDisabled, shellTool } from "@openai/agents";
import { Shellyard } from "shellyard";
import { afterAll, describe, expect, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { shellStep } from "../support/scripted-upstream.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile();
const embedded = await Shellyard.embedded();
const remote = Shellyard.connect({ baseUrl: server.baseUrl, apiKey: API_KEY });
const box = await embedded.create({ env: { WHO: "box" } });
afterAll(() => Promise.all([embedded.close(), remote.close()]));

describe("exec", () => {
  test("a non-zero exit and a timeout are results", async () => {
    const failed = await box.exec('echo "$WHO $X $PWD"; echo no >&2; exit 3', { cwd: "/tmp", env: { X: "é" } });
    expect(failed).toMatchObject({ exitCode: 3, timedOut: false, stdout: "box é /tmp\n", stderr: "no\n" });
    expect(await box.exec("sleep 60", { timeoutMs: 100 })).toMatchObject({ exitCode: 124, timedOut: true });
  });

  test("a list of words reaches the program as it is", async () => {
    expect((await box.exec(["printf", "[%s]", "a b", "$WHO", "'", ""])).stdout).toBe("[a b][$WHO]['][]");
  });

  test("bytes stream in and out unchanged", async () => {
    const [sent, received] = [randomBytes(5 << 20), []];
    await box.exec("cat", { stdin: Readable.from([sent]), stdout: (bytes) => received.push(bytes) });
    expect(Buffer.concat(received).equals(sent)).toBe(true);
  });

  test("output arrives while stdin is open, and the command may end first", async () => {
    const [stdin, stdout] = [new PassThrough(), new PassThrough()];
    const running = box.exec("echo name?; read name; echo hi $name >&2", { stdin, stdout });
    expect(String(await once(stdout, "data"))).toBe("name?\n");
    stdin.write("Ada\n");
    expect((await running).stderr).toBe("hi Ada\n");
    expect((await box.exec("head -c 1", { stdin: "x".repeat(20 << 20) })).stdout).toBe("x");
  });

  test("an abort kills the command", async () => {
    const stop = new AbortController();
    const running = box.exec("echo on; sleep 987", { signal: stop.signal, stdout: () => stop.abort("enough") });
    await expect(running).rejects.toBe("enough");
    await expect.poll(async () => (await box.exec("pgrep -x sleep")).exitCode).toBe(1);
  });

  test("with a grace period, a timeout and an abort let the command finish, and then kill what is left", async () => {
    const script = `(trap '' TERM; exec sleep 986) & sh -c 'trap "sleep 0.2; echo flushed; exit" TERM; echo on; sleep 60 & wait'`;
    const timedOut = await box.exec(script, { timeoutMs: 1000, graceMs: 1500 });
    expect(timedOut).toMatchObject({ exitCode: 124, stdout: "on\nflushed\n" });

    const [stop, heard] = [new AbortController(), []];
    const stdout = (bytes) => heard.push(String(bytes)) && stop.abort("enough");
    await expect(box.exec(script, { graceMs: 1500, signal: stop.signal, stdout })).rejects.toBe("enough");
    expect([heard, (await box.exec("pgrep -x sleep")).exitCode]).toEqual([["on\n", "flushed\n"], 1]);
  });

  test("a stdin that fails is not taken for its end", async () => {
    async function* stdin() {
      yield "some";
      throw new Error("disk gone");
    }
    await expect(box.exec("cat", { stdin: stdin() })).rejects.toThrow("disk gone");
  });

  test("endless buffered output is an error that says to stream", async () => {
    await expect(box.exec("cat /dev/zero")).rejects.toThrow("Stream it");
  });
});

describe("files", () => {
  test("a folder goes in and out with its modes and links", async () => {
    const [source, target] = [folderWith({ "bin/go": "echo went", "a b/é": "secret" }), folderWith()];
    chmodSync(join(source, "a b/é"), 0o600);
    symlinkSync("../bin/go", join(source, "a b/link"));
    await box.copyIn(source, "tree");
    const { stdout } = await box.exec("cd tree; ./a*/link; stat -c %a a*/é; ln bin/go bin/twin; ln -s /etc/passwd out");
    expect(stdout).toBe("went\n600\n");

    const { skipped } = await box.copyOut("tree", target);
    expect(skipped).toEqual([{ path: "out", reason: "it links outside the target" }]);
    expect(readlinkSync(join(target, "a b/link"))).toBe("../bin/go");
    expect(["a b/é", "bin/go", "bin/twin"].map((path) => statSync(join(target, path)).mode & 0o777)).toEqual([
      0o600, 0o755, 0o755,
    ]);
  });

  test("the sticky bit and parts of a second are kept, and a file of /proc is read", async () => {
    const source = folderWith({ "shared/file": "" });
    chmodSync(join(source, "shared"), 0o1777);
    utimesSync(join(source, "shared/file"), 1, 1_700_000_000.25);
    await box.copyIn(source, "exact");
    expect((await box.exec("stat -c %a exact/shared; stat -c %.2Y exact/shared/file")).stdout).toBe(
      "1777\n1700000000.25\n",
    );
    expect(String(await box.readFile("/proc/meminfo"))).toContain("MemTotal");
    await expect(box.copyOut("exact", "/proc/nope")).rejects.toMatchObject({ code: "ENOENT" });
  });

  test("artifacts come out beside files that cannot be read, and one that matches is named", async () => {
    await box.exec(`mkdir -p out/deep out/shut; cd out; touch a.xml 'deep/b c.xml' deep/.d.xml deep/key locked.xml
      chmod 0 deep/key locked.xml shut; ln -s .. deep/up`);
    const { copied, skipped } = await box.copyArtifacts("out/**/*.xml", folderWith());
    expect(copied.sort()).toEqual(["out/a.xml", "out/deep/.d.xml", "out/deep/b c.xml"]);
    expect(skipped).toEqual([{ path: "out/locked.xml", reason: "it cannot be read" }]);
  });

  test("maxBytes holds for each alternative of a glob", async () => {
    await box.exec("mkdir -p both/a both/b; head -c 60000 /dev/zero | tee both/a/file > both/b/file");
    const copy = (glob) => box.copyArtifacts(glob, folderWith(), { maxBytes: 100_000 });
    expect((await copy("both/{a,b}/*")).copied).toEqual(["both/a/file", "both/b/file"]);
    await expect(copy("both/**")).rejects.toThrow("raise maxBytes");
  });

  test("where an unreadable file has folders fetched again, each artifact counts once towards maxBytes", async () => {
    await box.exec("mkdir -p big/deep; cd big/deep; head -c 30M /dev/zero > a.bin; touch key; chmod 0 key");
    const copy = () => box.copyArtifacts("big/**/*.bin", folderWith(), { maxBytes: 40 << 20 });
    expect((await copy()).copied).toEqual(["big/deep/a.bin"]);
    await box.exec("cp big/deep/a.bin big/b.bin");
    await expect(copy()).rejects.toThrow("raise maxBytes");
  });

  test("single files go in and out", async () => {
    const folder = folderWith({ "one.txt": "1" });
    await box.copyIn(join(folder, "one.txt"), "in");
    await box.writeFile("in/deep/two", Buffer.from([0, 255]));
    expect([await box.readFile("in/one.txt"), await box.readFile("in/deep/two")]).toEqual([
      Buffer.from("1"),
      Buffer.from([0, 255]),
    ]);
    expect((await box.copyOut("in/deep/two", folder)).copied).toEqual(["two"]);
    await expect(box.readFile("in")).rejects.toThrow("not a plain file");
    await expect(box.readFile("absent")).rejects.toThrow("absent");
    await expect(box.copyIn(join(folder, "absent"))).rejects.toThrow("ENOENT");
  });
});

describe.for([
  ["embedded", embedded],
  ["remote", remote],
])("%s", ([, yard]) => {
  test("a service is awaited, forwarded, linked and read", async () => {
    const script = `require("net").createServer({ allowHalfOpen: true }, (s) => {
      let all = ""; s.on("error", () => {}).on("data", (d) => { all += d }).on("end", () => s.end(all.toUpperCase()));
    }).listen(7000, () => console.log("now ready"))`;
    await using upper = await yard.create({
      service: { command: ["node", "-e", script] },
      ports: [7000],
      waitFor: { log: /now r\w+/, command: "true" },
    });
    expect(await upper.logs()).toBe("now ready\n");
    const { port, host } = await upper.forward(7000);
    expect(await text(connect(port, host).end("half closed"))).toBe("HALF CLOSED");
    await expect(upper.connect(7001)).rejects.toThrow("7001");

    await using client = await yard.create({ links: { upper } });
    const ask = 'require("net").connect(7000, "upper").end("linked").pipe(process.stdout)';
    expect((await client.exec(["node", "-e", ask])).stdout).toBe("LINKED");
  });

  test("a snapshot is listed, exported, imported, started from and deleted", async () => {
    await using first = await yard.create();
    await first.exec("echo work > file; echo home > ~/file");
    const saved = await first.snapshot({ name: "deps" });
    const file = join(folderWith(), "cache/deps.tar");
    await yard.snapshots.export(saved, file);
    await yard.snapshots.delete(saved);
    const imported = await yard.snapshots.import(file, { name: "again" });
    expect((await yard.snapshots.list()).map(({ name }) => name)).toEqual(["again"]);

    await using second = await yard.create({ snapshot: imported });
    expect((await second.exec("cat file ~/file")).stdout).toBe("work\nhome\n");
    await expect(yard.snapshots.export(saved, `${file}.2`)).rejects.toMatchObject({ status: 404 });
    expect([existsSync(`${file}.2`), readFileSync(file).includes("work")]).toEqual([false, true]);
  });
});

test("a service that dies or never listens fails with its logs", async () => {
  const service = (line) => ({ service: { command: ["sh", "-c", line] }, ports: [1234] });
  await expect(remote.create(service("echo no password; exit 7"))).rejects.toThrow(/exited with 7.*\nno password/);
  const slow = remote.create({ ...service("sleep 60"), waitFor: { timeoutMs: 200 } });
  await expect(slow).rejects.toThrow("port 1234 is closed");
  expect((await server.client.containers.list()).data).toEqual([]);
});

test("only the embedded caller is the operator", async () => {
  const wanted = { image: "node:22-bookworm-slim", user: "root" };
  await using root = await embedded.create(wanted);
  expect((await root.exec("id -u")).stdout).toBe("0\n");
  await expect(remote.create(wanted)).rejects.toThrow("allowed_images");
});

test("mistakes are named, and printing a handle shows no key", async () => {
  const stranger = Shellyard.connect({ baseUrl: server.baseUrl, apiKey: "wrong" });
  await expect(stranger.create()).rejects.toMatchObject({ name: "ShellyardError", status: 401 });
  expect(() => Shellyard.connect({ baseUrl: "localhost:8787", apiKey: "k" })).toThrow("baseUrl");
  await expect(Shellyard.embedded({ settings: { pool_size: -1 } })).rejects.toThrow("settings.pool_size");
  await expect(embedded.create({ links: { box } })).rejects.toThrow("has no ports");
  await expect(remote.build({ context: "." })).rejects.toThrow("A server builds no images");
  const closed = await embedded.create();
  await closed.close();
  await expect(closed.exec("true")).rejects.toMatchObject({ code: "not_found" });
  expect(inspect(box, { depth: 9 })).not.toContain(box.handle);
  expect(inspect(remote, { depth: 9 })).not.toContain(API_KEY);
});

test("the Agents SDK's local shell tool runs in a box", async () => {
  setTracingDisabled(true);
  server.upstream.script(shellStep("echo $WHO > by-agent; echo hello-$WHO", "exit 4"), { text: "done" });
  const modelProvider = new OpenAIProvider({ baseURL: server.baseUrl, apiKey: API_KEY });
  const agent = new Agent({ name: "test", model: "m", tools: [shellTool({ shell: box.asShell() })] });

  const { finalOutput, history } = await new Runner({ modelProvider }).run(agent, "go");
  expect([finalOutput, String(await box.readFile("by-agent"))]).toEqual(["done", "box\n"]);
  expect(history.find(({ type }) => type === "shell_call_output").output).toMatchObject([
    { stdout: "hello-box\n", outcome: { type: "exit", exitCode: 0 } },
    { outcome: { type: "exit", exitCode: 4 } },
  ]);
  expect(server.upstream.requests[1].body.messages.at(-1).content).toContain("hello-box");
});
