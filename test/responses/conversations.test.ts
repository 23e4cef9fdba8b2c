import { statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { releases } from "../release/fixtures.js";
import { collect } from "../support/api.js";
import { query } from "../support/engine.js";
import { installation } from "../support/installation.js";
import { withNewKey } from "../support/keys.js";
import { serverForTest } from "../support/server.js";

const serve = (settings = {}) => serverForTest({ sweep_interval_ms: 50, ...settings });
const said = (content, id?) => ({ role: "user", content, id });
const listed = async ({ client }, search = "") =>
  (await client.get(`/conversations${search}`)).data.map(({ id }) => id);

test("a tenant lists its own conversations", async () => {
  const server = await serve();
  const [first, second] = [await server.client.conversations.create({}), await server.client.conversations.create({})];
  expect(await listed(server)).toEqual([second.id, first.id]);
  expect(await listed(server, `?order=asc&after=${first.id}`)).toEqual([second.id]);
  expect(await listed(await withNewKey(server, { name: "other", tenant: "other" }))).toEqual([]);
});

test("an id that is added three times gets a warning, and is listed once", async () => {
  const { client } = await serve();
  const { id } = await client.conversations.create({ items: [said("a", "msg_same"), said("b", "msg_other")] });
  for (const text of ["c", "d"]) {
    const { response } = await client.conversations.items
      .create(id, { items: [said(text, "msg_same")] })
      .withResponse();
    expect(response.headers.get("x-shellyard-warning")).toContain("repeated_item");
  }
  expect((await collect(client.conversations.items.list(id, { limit: 1 }))).map((item) => item.id)).toEqual([
    "msg_other",
    "msg_same",
  ]);
});

test.for([undefined, 1])(
  "with conversation_retention_days %s, an idle conversation goes only if that is set",
  async (days) => {
    const server = await serve({ conversation_retention_days: days });
    const { client, dataDir } = server;
    const [idle, used] = [
      await client.conversations.create({ items: [said("a")] }),
      await client.conversations.create({}),
    ];
    query(dataDir, "update conversations set created_at = 1 returning id");
    await client.conversations.items.create(used.id, { items: [said("b")] });
    query(dataDir, "update conversations set changed_at = 1 where id = ? returning id", idle.id);

    // The sweep that erases this row is the one that erases conversations.
    for (const handle of ["a", "b"]) {
      query(dataDir, "insert into handles values (?, 't', 's', null, null, 1) returning id", handle);
      await expect.poll(() => query(dataDir, "select id from handles")).toEqual([]);
    }
    expect(await listed(server)).toEqual(days ? [used.id] : [used.id, idle.id]);
    expect(query(dataDir, "select id from items")).toHaveLength(days ? 1 : 2);
  },
);

test.for(["this release", "an older one"])("a database that %s made shrinks after a deletion", async (by) => {
  const { start, dataDir } = installation("--sweep-interval-ms", "50");
  if (by === "an older one") releases[0].unpackDataFolder(dataDir);
  const { client } = await start();
  const size = () => statSync(join(dataDir, "shellyard.db")).size;
  const { id } = await client.conversations.create({ items: [said("a".repeat(6e6))] });
  expect(size()).toBeGreaterThan(6e6);
  await client.conversations.delete(id);
  await expect.poll(size).toBeLessThan(1e6);
});
