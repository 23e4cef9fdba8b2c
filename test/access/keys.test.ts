import { get } from "node:http";
import { expect, test } from "vitest";
import { WebSocket } from "ws";
import { API_KEY } from "../support/api.js";
import { query } from "../support/engine.js";
import { withNewKey } from "../support/keys.js";
import { serverForFile } from "../support/server.js";

const server = await serverForFile({ allowed_hosts: ["yard.test"] });

test("a key is stored only as a hash, and stops working when it is revoked", async () => {
  const { client, key, revoke } = await withNewKey(server, { name: "brief" });
  expect((await client.containers.list()).data).toEqual([]);
  expect(JSON.stringify(query(server.dataDir, "select * from keys"))).not.toContain(key.slice(-20));
  await revoke();
  await expect(client.containers.list()).rejects.toMatchObject({ status: 401 });
});

test("a key's own defaults and quotas apply to it alone", async () => {
  const { client, create } = await withNewKey(server, {
    name: "small",
    tenant: "small",
    settings: { quota_containers: "1", memory: "256m", shell_mode: "persistent" },
  });
  const first = await client.containers.create({ name: "a" });
  expect(first).toMatchObject({ memory_limit: "256m", shell_mode: "persistent" });
  await expect(create()).rejects.toMatchObject({ status: 429, message: expect.stringContaining("quota_containers") });
  expect((await server.client.containers.create({ name: "b" })).memory_limit).toBe("1g");
  await client.containers.delete(first.id);
  expect(await create()).toMatch(/^cntr_/);
});

test("a key over its rate limit is told when to come back", async () => {
  const { send } = await withNewKey(server, { name: "hasty", settings: { rate_limit: "1" } });
  const [first, second] = [await send("GET", "/containers"), await send("GET", "/containers")];
  expect([first.status, second.status]).toEqual([200, 429]);
  expect(Number(second.headers.get("retry-after"))).toBeGreaterThan(0);
});

test("Docker options in a request reach no container", async () => {
  const options = { Privileged: true, Binds: ["/:/host"], CapAdd: ["ALL"], NetworkMode: "host" };
  const id = await server.create({
    ...options,
    HostConfig: options,
    privileged: true,
    env: { SHELLYARD_SUPERVISOR: "{}" },
  });
  expect((await server.run(id, "ls /host; grep CapEff /proc/self/status; tail -n +2 /proc/net/route")).stdout).toBe(
    "CapEff:\t0000000000000000\n",
  );
});

test.for([
  [{ host: "localhost:1" }, 200],
  [{ host: "[::1]:1" }, 200],
  [{ host: "Yard.test" }, 200],
  [{ host: "rebound.test" }, 403],
  [{ host: "localhost.rebound.test" }, 403],
  [{ host: "localhost:1", origin: "http://localhost:1" }, 200],
  [{ origin: "https://yard.test" }, 200],
  [{ host: "localhost:1", origin: "http://localhost:2" }, 403],
  [{ origin: "https://page.test" }, 403],
  [{ origin: "null" }, 403],
])("the headers %j get %i", async ([headers, status]) => {
  const response = await new Promise((resolve) =>
    get(`${server.baseUrl}/containers`, { headers: { authorization: `Bearer ${API_KEY}`, ...headers } }, resolve),
  );
  expect(response.resume().statusCode).toBe(status);
});

test("another site's page can reach neither MCP nor the WebSocket", async () => {
  const headers = { authorization: `Bearer ${API_KEY}`, origin: "https://page.test" };
  expect((await fetch(server.baseUrl.replace("/v1", "/mcp"), { method: "POST", headers })).status).toBe(403);
  const socket = new WebSocket(`${server.baseUrl.replace("http", "ws")}/responses`, { headers });
  expect((await new Promise((resolve) => socket.on("error", resolve))).message).toContain("403");
});
