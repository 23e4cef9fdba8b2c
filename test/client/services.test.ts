import { chmodSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Shellyard } from "shellyard";
import { describe, expect, test } from "vitest";
import { API_KEY } from "../support/api.js";
import { busyboxImage } from "../support/busybox-image.js";
import { folderWith } from "../support/folder.js";
import { serverForTest } from "../support/server.js";
import { APP_USER, nodeService, yardForFile } from "./support.js";

const { yard, warned } = await yardForFile();
const shellService = (line, more = {}) => ({ service: { command: ["sh", "-c", line] }, ...more });
const tellsAddress = (host) =>
  `require("net").createServer((s) => s.on("error", () => {}).end(s.remoteAddress)).listen(7000, "${host}")`;

describe("a service's clients", () => {
  test.for(["0.0.0.0", "::"])("do not come from 127.0.0.1 if it listens on %s", async (host) => {
    await using box = await yard.create(nodeService(tellsAddress(host), { ports: [7000] }));
    expect(await text(await box.connect(7000))).toMatch(/^(::ffff:)?127\.77\.1\.2$/);
    expect(warned()).toEqual([]);
  });

  test("still reach one that listens only on loopback, with one warning", async () => {
    await using box = await yard.create(nodeService(tellsAddress("127.0.0.1"), { ports: [7000] }));
    const { port, host } = await box.forward(7000);
    expect(await text(connect(port, host))).toBe("127.0.0.1");
    expect(warned()).toMatchObject([{ code: "loopback_only", message: expect.stringContaining("port 7000") }]);
  });

  test("can use another port, and so listen on the service's own", async () => {
    await using server = await yard.create(nodeService(tellsAddress("0.0.0.0"), { ports: [7000] }));
    await using box = await yard.create({ links: { server: { id: server.id, ports: ["7001:7000"] } } });
    const script = 'net.createServer().listen(7000, () => net.connect(7001, "server").pipe(process.stdout)).unref()';
    expect((await box.exec(["node", "-e", script])).stdout).toBe("127.77.1.2");
  });
});

describe("files", () => {
  test("are there before the service starts, and its user can read them", async () => {
    const folder = folderWith({ "one.conf": "1", "certs/deep/two": "2" });
    chmodSync(join(folder, "one.conf"), 0o600);
    const files = [
      { source: join(folder, "one.conf"), target: "/etc/app/renamed" },
      { source: join(folder, "one.conf"), target: "/etc/app/" },
      { source: join(folder, "certs"), target: "/etc/certs" },
      { content: "3", target: "key", mode: 0o640 },
    ];
    const line = "cat /etc/app/renamed /etc/app/one.conf /etc/certs/deep/two; stat -c ' %a' /mnt/data/key";
    await using box = await yard.create(shellService(line, { files, waitFor: { exit: 0 } }));
    expect(await box.logs()).toBe("112 640\n");
    await expect(yard.create(shellService("true", { files: [{ content: "x", target: "/srv" }] }))).rejects.toThrow(
      "end its target with /",
    );
    await expect(yard.create({ files: [{ source: join(folder, "absent"), target: "x" }] })).rejects.toThrow("ENOENT");
  });

  test("of a box with no service are its user's, and a fork has them as they are now", async () => {
    await using box = await yard.create({
      files: ["here", "/home/oai/note", "/tmp/there"].map((target) => ({ target, content: "first " })),
    });
    await box.exec("printf changed | tee here > ~/note");
    await using fork = await box.fork();
    expect((await fork.exec("cat /tmp/there here ~/note")).stdout).toBe("first changedchanged");
  });

  test("are written with only the service's own rights where root is not allowed", async () => {
    const server = await serverForTest();
    await using remote = Shellyard.connect({ baseUrl: server.baseUrl, apiKey: API_KEY });
    const withFile = (target) =>
      shellService(`cat ${target}`, { files: [{ content: "x", target }], waitFor: { exit: 0 } });
    expect(await (await remote.create(withFile("/tmp/file"))).logs()).toBe("x");
    await expect(remote.create(withFile("/etc/ld.so.preload"))).rejects.toMatchObject({ code: "unpack_failed" });
    expect(await remote.snapshots.list()).toEqual([]);
  });
});

describe("waiting", () => {
  const SLOW_SITE = `let calls = 0; require("http").createServer((request, response) => {
    console.log(request.url); response.writeHead(request.url === "/up" && ++calls > 2 ? 204 : 503).end();
  }).listen(8000)`;

  test("for HTTP goes on until the status is right", async () => {
    await using box = await yard.create(nodeService(SLOW_SITE, { ports: [8000], waitFor: { http: "/up" } }));
    expect(await box.logs()).toBe("/up\n/up\n/up\n");
    await box.waitFor({ http: { path: "/down", port: 8000, status: 503 } });
    await expect(box.waitFor({ http: "/down", timeoutMs: 50 })).rejects.toThrow("GET /down on port 8000 gives 503");
    await expect(box.waitFor({ log: { text: /\/u./, times: 4 }, timeoutMs: 50 })).rejects.toThrow("3 of 4 times");
  });

  test("for a HEALTHCHECK runs it as the image's user, and shows its output", async () => {
    const changes = ["USER app", "HEALTHCHECK CMD id -un; test -e /tmp/well", 'CMD ["sleep", "600"]'];
    const image = await yard.build({
      context: folderWith({ Dockerfile: [`FROM ${await busyboxImage({ files: APP_USER })}`, ...changes].join("\n") }),
    });
    await using box = await yard.create({ name: "db", image, service: true });
    await expect(box.waitFor({ healthy: true, timeoutMs: 50 })).rejects.toThrow(
      /^db .*HEALTHCHECK exits with 1.*\napp/,
    );
    await box.exec("touch /tmp/well");
    await box.waitFor({ healthy: true });
    await expect(yard.create({ waitFor: { healthy: true } })).rejects.toThrow("no HEALTHCHECK");
  });

  test("ends when the service exits with 0, unless it has left a daemon", async () => {
    const wait = { ports: [7000], waitFor: { timeoutMs: 600_000 } };
    await expect(yard.create(shellService("echo bye", wait))).rejects.toThrow(/exited with 0, and port 7000.*\nbye/);
    await using daemon = await yard.create(shellService(`(sleep 0.5; node -e '${tellsAddress("::")}') &`, wait));
    expect(await daemon.serviceState()).toMatchObject({ exitCode: 0, isOver: false });
    await expect(yard.create(shellService("exit 3", { waitFor: { exit: 0 } }))).rejects.toThrow("exited with 3");
  });
});

test("followed logs are whole, beyond what the sandbox keeps, and end with the box", async () => {
  const line =
    "for i in 1 2 3; do until [ -e /tmp/$i ]; do sleep 0.02; done; head -c 600000 /dev/zero; done; sleep 600";
  const box = await yard.create(shellService(line));
  let bytes = 0;
  const logs = box.logs({ follow: true }).on("data", (chunk) => (bytes += chunk.length));
  for (const step of [1, 2, 3]) {
    await box.exec(`touch /tmp/${step}`);
    await expect.poll(() => bytes).toBe(step * 600_000);
  }
  const late = text(box.logs({ follow: true }));
  await box.close();
  expect(logs.readableEnded).toBe(true);
  expect(await late).toContain(`${1_800_000 - 2 ** 20} bytes of these logs were no longer kept`);
});

test("a service that crashed while it was in use is told of when its box closes", async () => {
  const box = await yard.create(
    shellService("until [ -e /tmp/go ]; do sleep 0.02; done; echo boom; exit 9", { name: "w" }),
  );
  await box.exec("touch /tmp/go");
  await expect.poll(async () => (await box.serviceState()).running).toBe(false);
  await box.close();
  expect(warned()).toMatchObject([{ code: "service_exited", message: expect.stringMatching(/^w .* with 9.*\nboom/) }]);
});

test("variables with a dot reach a service, and commands in both shell modes", async () => {
  const env = { "discovery.type": "single-node" };
  await using service = await yard.create({
    service: { command: ["printenv", "discovery.type"] },
    env,
    waitFor: { exit: 0 },
  });
  expect(await service.logs()).toBe("single-node\n");
  for (const shellMode of ["stateless", "persistent"]) {
    await using box = await yard.create({ env, shellMode });
    expect((await box.exec("printenv discovery.type")).stdout).toBe("single-node\n");
    expect((await box.exec("printenv discovery.type my-own", { env: { "my-own": "1" } })).stdout).toBe(
      "single-node\n1\n",
    );
    await box.exec("exit");
    expect(await box.exec("printenv discovery.type my-own")).toMatchObject({ stdout: "single-node\n", stderr: "" });
  }
});

test("mistaken options, and a forward to nothing, are warned of", async () => {
  await using box = await yard.create({ command: ["x"], exposedPorts: [1], ports: [5432], allow: ["go", "gem"] });
  await box.exec("true", { timeout: 100 });
  await box.waitFor({ ports: [9] });
  const { port, host } = await box.forward(5432);
  await text(connect(port, host)).catch(() => {});
  const messages = [];
  await expect.poll(() => messages.push(...warned().map(({ message }) => message))).toBe(6);
  expect(messages.join("\n")).toMatch(
    /'service'.*\n.*'ports'.*\n'gem' is no preset.*\n.*'timeoutMs'.*\n.*'port'.*\n.*service: true/,
  );
});
