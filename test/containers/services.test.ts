import { randomBytes } from "node:crypto";
import { buffer, text } from "node:stream/consumers";
import { beforeAll, expect, test, vi } from "vitest";
import { busyboxImage } from "../support/busybox-image.js";
import { sandboxOf } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { openPort } from "../support/raw-api.js";
import { serverForFile, serverForTest } from "../support/server.js";

const server = await serverForFile({ allowed_images: ["*"] });
const files = {
  "etc/passwd": "root:x:0:0::/root:/bin/sh\nweb:x:77:78::/srv:/bin/sh\ntoor:x:0:0::/:/bin/sh\n",
  "srv/index.html": "hello\n",
  start: '#!/bin/sh\necho "$(id -u):$(id -g) $PWD $HOME $OWN $GIVEN"; echo warning >/dev/stderr; exec "$@"',
};
const imageAs = (user) =>
  busyboxImage({
    files,
    changes: [
      `USER ${user}`,
      "WORKDIR /srv",
      "ENV OWN=own",
      'ENTRYPOINT ["/start"]',
      'CMD ["httpd", "-f", "-p", "80"]',
    ],
  });
const image = await imageAs("web");

const soon = (check) => expect.poll(check, { timeout: 20_000 });
const stateOf = (id, api = server) => api.client.get(`/containers/${id}/service`);
const listening = (id, port, api = server) =>
  soon(() => api.client.get(`/containers/${id}/ports/${port}`)).toEqual({ port, open: true });

const web = await server.create({ image, service: true, env: { GIVEN: "given" } });
beforeAll(() => vi.waitUntil(async () => (await server.client.get(`/containers/${web}/ports/80`)).open, 20_000));

test("a service is the image's own program, as its user, in its folder", async () => {
  expect(await stateOf(web)).toEqual({ running: true, exit_code: null, logs: "77:78 /srv /srv own given\nwarning\n" });
});

test("a command replaces CMD, and the end of its log and its exit code are kept", async () => {
  const id = await server.create({ image, service: { command: ["sh", "-c", "seq 300000; exit 7"] } });
  await soon(async () => (await stateOf(id)).exit_code).toBe(7);
  const { running, logs } = await stateOf(id);
  expect([running, logs.length, logs.slice(-14)]).toEqual([false, 1 << 20, "299999\n300000\n"]);
});

test("a service runs as root only if the operator allows it, whatever root is called", async () => {
  const asRoot = await imageAs("toor");
  await expect(server.create({ image: asRoot, service: true })).rejects.toThrow("the setting root");
  const lenient = await serverForTest({ allowed_images: ["*"], root: "allowed" });
  const id = await lenient.create({ image: asRoot, service: { command: ["chown", "web", "/srv"] } });
  await soon(async () => (await stateOf(id, lenient)).exit_code).toBe(0);
  expect((await lenient.run(id, "id -u; stat -c %u /srv")).stdout).toBe("1000\n77\n");
});

test("a service's private files count towards the disk limit", async () => {
  const small = await serverForTest({ allowed_images: ["*"], max_disk: "4m" });
  const script = "mkdir -m 700 /tmp/own; while head -c 1000000 /dev/zero >>/tmp/own/data; do sleep 0.2; done";
  const id = await small.create({ image, service: { command: ["sh", "-c", script] } });
  await soon(async () => (await stateOf(id, small)).exit_code).toBe(137);
});

test("a service that cannot start fails the create", async () => {
  await expect(server.create({ image: await imageAs("absent"), service: true })).rejects.toThrow("'absent'");
  const plain = await busyboxImage({ changes: ["USER 5"] });
  await expect(server.create({ image: plain, service: true })).rejects.toThrow("no ENTRYPOINT and no CMD");
  await expect(server.create({ image: plain, service: { command: ["nosuch"] } })).rejects.toThrow(
    "'nosuch' cannot be started",
  );
});

test("a port carries bytes both ways, and each way ends by itself", async () => {
  const id = await server.create();
  await server.run(
    id,
    `node -e 'net.createServer({allowHalfOpen: true}, s => s.on("error", () => {}).pipe(s)).listen(9000)' &`,
  );
  await listening(id, 9000);
  const bytes = randomBytes(8 << 20);
  expect((await buffer((await openPort(server, id, 9000)).end(bytes))).equals(bytes)).toBe(true);

  const socket = await openPort(server, id, 9000);
  await server.client.containers.delete(id);
  expect(await text(socket)).toBe("");
  await expect(stateOf(await server.create())).rejects.toThrow("no service");
});

test("a port is refused without a listener, a key or a known Host", async () => {
  expect(await server.client.get(`/containers/${web}/ports/81`)).toEqual({ port: 81, open: false });
  expect(await openPort(server, web, 81)).toMatchObject({ status: 502, error: { code: "port_closed" } });
  expect((await openPort(server, web, 70_000)).status).toBe(400);
  expect((await openPort(server, web, 80, { authorization: "Bearer wrong" })).status).toBe(401);
  expect((await openPort(server, web, 80, { host: "other.test" })).status).toBe(403);
});

test("links reach the named ports and no others, also beside an allowlist", async () => {
  const other = await server.create({ image, service: { command: ["httpd", "-f", "-p", "80", "-h", "/etc"] } });
  await listening(other, 80);
  const id = await server.create({
    network_policy: { type: "allowlist", allowed_domains: ["allowed.test"] },
    links: [
      { name: "web", container_id: web, ports: [81, 80] },
      { name: "other", container_id: other, ports: [80] },
      { name: "narrow", container_id: web, ports: [82] },
    ],
  });
  const script = `curl -s web; curl -s other/passwd | head -c 5; node -e 'fetch("http://web").then(r => r.text()).then(t => process.stdout.write(t))'
    curl -s web:81 || echo closed; curl -s narrow || echo unlinked; curl -s 'web/?[1-200]' | wc -l`;
  expect((await server.run(id, script)).stdout).toBe("hello\nroot:hello\nclosed\nunlinked\n200\n");
  const stray = [{ name: "db", container_id: "cntr_none", ports: [1] }];
  await expect(server.create({ links: stray })).rejects.toThrow("not found");
});

test("links and services outlive a restart of the server, and of their sandboxes", async () => {
  const { start, dataDir } = installation("--allowed-images", "*");
  const first = await start();
  const target = await first.create({ image, service: true });
  const id = await first.create({ links: [{ name: "web", container_id: target, ports: [80] }] });
  await listening(target, 80, first);
  await first.stop("SIGKILL");
  const second = await start();
  expect((await second.run(id, "curl -s web")).stdout).toBe("hello\n");
  for (const container of [target, id]) await sandboxOf(dataDir, container).kill();
  await soon(async () => (await second.run(id, "curl -s web")).stdout).toBe("hello\n");
});

test("commands can run as a numeric user, but not as root by that way", async () => {
  const id = await server.create({ user: "1234:56" });
  expect((await server.run(id, "touch a ~/b && stat -c %u:%g a ~/b; whoami")).stdout).toBe(
    "1234:56\n1234:56\nuser1234\n",
  );
  await expect(server.create({ user: "0" })).rejects.toThrow("the setting root");
});
