import { request } from "node:http";
import { text } from "node:stream/consumers";
import {
  AuthenticationError,
  Sandbox,
  SandboxError,
  SandboxNotFoundError,
  Secret,
  Template,
  TimeoutError,
  Volume,
} from "e2b";
import { describe, expect, test } from "vitest";
import { reaching, says, site } from "../security/sites.js";
import { busyboxImage } from "../support/busybox-image.js";
import { containerIdOf, e2bAt, printed } from "../support/e2b.js";
import { shellyard } from "../support/run-program.js";
import { serverForFile, serverForTest } from "../support/server.js";

const mirror = await site("mirror.test", says("reached"), { tls: false });
const bare = await busyboxImage();
const withUser = await busyboxImage({ files: { "etc/passwd": "user:x:1500:1500::/home/user:/bin/sh\n" } });
const server = await serverForFile({
  ...reaching(mirror),
  sweep_interval_ms: 100,
  e2b_templates: { bare, "with-user": withUser },
});
const at = e2bAt(server);
const create = (options = {}) => Sandbox.create({ ...at, ...options });
const warningsOf = async (sandbox, on = server) =>
  ((await on.client.containers.retrieve(containerIdOf(sandbox))).warnings ?? []).map(({ code }) => code);

/** Node may not resolve a name below localhost, so this only puts it in the header. */
const visit = (host, headers = {}) =>
  new Promise((resolve, reject) =>
    request({ host: "127.0.0.1", port: host.split(":")[1], headers: { host, ...headers } }, async (answer) =>
      resolve([answer.statusCode, await text(answer)]),
    )
      .on("error", reject)
      .end(),
  );

async function serveHeaders(sandbox) {
  await sandbox.commands.run(
    `node -e 'http.createServer((q, r) => r.end(Object.keys(q.headers).join())).listen(8000)'`,
    { background: true },
  );
  await sandbox.commands.run("until curl -s localhost:8000; do sleep 0.05; done");
  return sandbox.getHost(8000);
}

test("a sandbox is a container that the other routes see, until it is killed", async () => {
  const sandbox = await create({ metadata: { job: "7" }, envs: { A: "b" } });
  expect(await printed(sandbox, "echo $(whoami) $HOME $PWD $A; echo shared > /mnt/data/file")).toBe(
    "user /home/user /home/user b\n",
  );
  expect((await server.run(containerIdOf(sandbox), "cat file")).stdout).toBe("shared\n");
  expect(await sandbox.getInfo()).toMatchObject({
    templateId: "base",
    state: "running",
    metadata: { job: "7" },
    memoryMB: 1024,
    allowInternetAccess: false,
  });
  const [metrics] = await sandbox.getMetrics();
  expect([metrics.memUsed > 0, metrics.memTotal, await sandbox.getMetrics({ end: new Date(0x10000) })]).toEqual([
    true,
    2 ** 30,
    [],
  ]);

  const running = await sandbox.commands.run("sleep 600", { background: true });
  expect([await sandbox.kill(), await sandbox.kill(), await sandbox.isRunning()]).toEqual([true, false, false]);
  await expect(running.wait()).rejects.toThrow(TimeoutError);
  await expect(Sandbox.connect(sandbox.sandboxId, at)).rejects.toThrow(SandboxNotFoundError);
  await expect(Sandbox.getInfo((await server.create()).slice(5), at)).rejects.toThrow(SandboxNotFoundError);
});

test("a list is filtered by metadata and state, and paged", async () => {
  const metadata = { "a b": "50% & é=" };
  const ids = [];
  for (const more of [{}, {}, {}, { "a b": "other" }])
    ids.push((await create({ metadata: { ...metadata, ...more } })).sandboxId);
  await Sandbox.pause(ids[1], at);
  const pages = async (query, more = {}) => {
    const [paginator, found] = [Sandbox.list({ ...at, query: { metadata, ...query }, limit: 2, ...more }), []];
    while (paginator.hasNext) found.push((await paginator.nextItems()).map(({ sandboxId }) => ids.indexOf(sandboxId)));
    return found;
  };
  expect(await pages({})).toEqual([[2, 1], [0]]);
  expect(await pages({ state: ["running"] }, { order: "asc" })).toEqual([[0, 2]]);
  expect(await pages({ state: ["paused"] })).toEqual([[1]]);
  expect(await pages({ template: "bare" })).toEqual([[]]);
});

describe("a timeout", () => {
  test("ends a sandbox that is in use, and only setTimeout shortens it", async () => {
    const sandbox = await create({ timeoutMs: 600_000 });
    const { endAt } = await sandbox.getInfo();
    await sandbox.connect({ timeoutMs: 1000 });
    expect((await sandbox.getInfo()).endAt).toEqual(endAt);
    const running = await sandbox.commands.run("sleep 600", { background: true, timeoutMs: 0 });
    await sandbox.setTimeout(1000);
    await expect(running.wait()).rejects.toThrow("end of life");
    await expect(create({ timeoutMs: 1e12 })).rejects.toThrow("max_idle_minutes");
  });

  test.for([false, true])("pauses it if asked, with autoResume %s", async (autoResume) => {
    const sandbox = await create({ lifecycle: { onTimeout: "pause", autoResume } });
    await sandbox.files.write("file", "kept");
    await sandbox.setTimeout(1000);
    await expect.poll(async () => (await sandbox.getInfo()).state).toBe("paused");
    if (!autoResume) {
      await expect(sandbox.files.read("file")).rejects.toThrow("paused");
      await sandbox.connect();
    }
    expect(await sandbox.files.read("file")).toBe("kept");
  });
});

test("a pause cuts off what runs, and keeps files and variables", async () => {
  const sandbox = await create({ envs: { A: "b" } });
  const running = await sandbox.commands.run("echo kept > file; echo on; sleep 600", { background: true });
  await expect.poll(() => running.stdout).toBe("on\n");
  expect([await sandbox.pause(), await sandbox.pause(), await sandbox.isRunning()]).toEqual([true, false, false]);
  await expect(running.wait()).rejects.toThrow(TimeoutError);
  const resumed = await Sandbox.connect(sandbox.sandboxId, at);
  expect([await printed(resumed, "cat file; echo $A"), await resumed.commands.list()]).toEqual(["kept\nb\n", []]);
});

test("a snapshot and a fork hold the home folder, which the other routes can open too", async () => {
  const sandbox = await create({ envs: { A: "b" } });
  await sandbox.files.write("deep/file", "saved");
  const snapshot = await sandbox.createSnapshot({ name: "seeded" });
  expect(await sandbox.listSnapshots().nextItems()).toEqual([snapshot]);
  for (const template of [snapshot.snapshotId, "seeded"])
    expect(await (await create({ template })).files.read("deep/file")).toBe("saved");
  const plain = await server.create({ snapshot_id: snapshot.snapshotId });
  expect((await server.run(plain, "cat /home/user/deep/file; stat -c ' %a' /home")).stdout).toBe("saved 755\n");

  const forks = await sandbox.fork({ count: 2 });
  await forks[0].files.write("deep/file", "changed");
  expect(await printed(forks[1], "cat deep/file; echo $A")).toBe("savedb\n");
  expect([await Sandbox.deleteSnapshot("seeded", at), await Sandbox.deleteSnapshot(snapshot.snapshotId, at)]).toEqual([
    true,
    false,
  ]);
  expect(await Sandbox.listSnapshots(at).nextItems()).toEqual([]);
});

test("a template is an image of the operator's table, whose own user counts", async () => {
  for (const [template, uid] of Object.entries({ bare: 1000, "with-user": 1500 })) {
    const sandbox = await create({ template });
    await sandbox.files.write("file", "kept\n");
    const [fork] = await sandbox.fork();
    expect(await printed(fork, "echo $(id -u) $(whoami) $PWD; cat file")).toBe(`${uid} user /home/user\nkept\n`);
  }
  expect([await Template.exists("bare", at), await Template.exists("absent", at)]).toEqual([true, false]);
  await expect(create({ template: "absent" })).rejects.toThrow("e2b_templates");
  await expect(create({ template: "node:22-bookworm-slim" })).rejects.toThrow("e2b_templates");
});

describe("getHost", () => {
  test("leads to a preview, which needs the sandbox's token and never shows it the token", async () => {
    const [sandbox, other] = [await create(), await create()];
    const host = await serveHeaders(sandbox);
    expect(host).toBe(`8000-${sandbox.sandboxId}.localhost:${new URL(server.baseUrl).port}`);
    expect((await visit(host))[0]).toBe(401);
    expect((await visit(host, { "e2b-traffic-access-token": other.trafficAccessToken }))[0]).toBe(401);
    expect(await visit(host, { "e2b-traffic-access-token": sandbox.trafficAccessToken })).toEqual([
      200,
      expect.not.stringContaining("token"),
    ]);

    const headers = {
      "e2b-sandbox-id": sandbox.sandboxId,
      "x-access-token": sandbox.trafficAccessToken,
      "e2b-traffic-access-token": sandbox.trafficAccessToken,
    };
    expect((await fetch(`${at.sandboxUrl}/files?path=/etc/passwd`, { headers })).status).toBe(401);
  });

  test("needs none where the operator has turned public ports on, unless the sandbox declines", async () => {
    const open = e2bAt(await serverForTest({ e2b_public_ports: true }));
    expect((await visit(await serveHeaders(await Sandbox.create(open))))[0]).toBe(200);
    expect(
      (await visit((await Sandbox.create({ ...open, network: { allowPublicTraffic: false } })).getHost(8000)))[0],
    ).toBe(401);
  });
});

describe("the network", () => {
  const fetchMirror = (sandbox) => printed(sandbox, `curl -fs ${mirror.url} || true`);

  test("is off with a warning, but for the domains that are named", async () => {
    const sandbox = await create();
    expect([await fetchMirror(sandbox), await warningsOf(sandbox)]).toEqual(["", ["no_internet"]]);
    await sandbox.updateNetwork({ allowOut: [mirror.domain], denyOut: ["0.0.0.0/0"] });
    expect([await fetchMirror(sandbox), await warningsOf(sandbox)]).toEqual(["reached", []]);
    expect(await warningsOf(await create({ allowInternetAccess: false }))).toEqual([]);
  });

  test("is open where all public hosts are allowed, and never wider than was asked", async () => {
    // Behind a company's proxy any name counts as public, and this site stands in for that proxy.
    const open = await serverForTest({
      allow_all_domains: true,
      outbound_proxy: `http://127.0.0.1:${mirror.port}`,
      outbound_proxy_resolves: true,
    });
    const reach = async (options) => {
      const sandbox = await Sandbox.create({ ...e2bAt(open), ...options });
      return [await fetchMirror(sandbox), ...(await warningsOf(sandbox, open))];
    };
    expect(await reach({})).toEqual(["reached"]);
    expect(await reach({ allowInternetAccess: false })).toEqual([""]);
    expect(await reach({ network: { denyOut: ["192.0.2.1"], allowOut: ["192.0.2.0/24"] } })).toEqual([
      "",
      "hosts_left_out",
      "deny_list_widened",
    ]);
  });
});

test("another tenant has no such sandbox, and a revoked key's tokens end with it", async () => {
  const keys = (...args) => shellyard(["keys", ...args, "--data-dir", server.dataDir]);
  const theirs = e2bAt(
    server,
    /sk-shellyard-\w+/.exec((await keys("create", "theirs", "--tenant", "other")).stdout)[0],
  );
  const { sandboxId } = await create();
  for (const method of ["connect", "getInfo", "getMetrics", "pause", "fork", "createSnapshot"])
    await expect(Sandbox[method](sandboxId, theirs), method).rejects.toThrow(SandboxNotFoundError);
  expect([await Sandbox.kill(sandboxId, theirs), await Sandbox.list(theirs).nextItems()]).toEqual([false, []]);

  const sandbox = await Sandbox.create(theirs);
  const url = await sandbox.downloadUrl("/etc/passwd");
  expect((await fetch(url)).status).toBe(200);
  await keys("revoke", "theirs");
  await expect(sandbox.commands.run("true")).rejects.toThrow(AuthenticationError);
  await expect(Sandbox.create(theirs)).rejects.toThrow(AuthenticationError);
  expect((await fetch(url)).status).toBe(401);
});

test.for([
  ["a template build", () => Template.build(Template().fromBaseImage(), "mine", at), "e2b_templates"],
  ["a volume", () => Volume.create("data", at), "files.write"],
  ["a mount", () => create({ volumeMounts: { "/data": "data" } }), "files.write"],
  ["a secret", () => Secret.create("name", "value", at), "envs"],
  ["a memory snapshot", async () => (await create()).pause({ keepMemory: true }), "keepMemory: false"],
  ["the MCP gateway", () => create({ mcp: { any: {} } }), "commands.run"],
])("%s is refused with what to do instead", async ([, attempt, advice]) => {
  await expect(attempt()).rejects.toThrow(advice);
});

test("an SDK that asks to keep the memory by default still pauses", async () => {
  const sandbox = await create();
  const pause = (version) =>
    sandbox.pause({ keepMemory: true, apiHeaders: { "User-Agent": `e2b-python-sdk/${version}` } });
  await expect(pause("2.52.0")).rejects.toThrow(SandboxError);
  expect(await pause("2.45.0")).toBe(true);
});
