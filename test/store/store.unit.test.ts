import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { newId } from "../../src/protocol/ids.js";
import { addConversation, addResponse, readItems, storeForTest } from "../support/store.js";

/** What every database must do. */

const containerRow = (changes = {}) => ({
  id: newId("container"),
  tenant: "t",
  name: "n",
  status: "running",
  config: "{}",
  sandbox_id: "s",
  owner: "dead",
  created_at: Date.now(),
  last_active_at: 1,
  expires_at: 2 ** 42,
  ...changes,
});
const message = (text) => ({ id: newId("message"), type: "message", role: "user", content: text });
const many = (count, work) => Promise.all(Array.from({ length: count }, (_, index) => work(index)));

test("rows come back as they went in: large numbers, a NUL, half a character and a long path", async () => {
  const store = await storeForTest();
  const { containers } = store;
  const row = containerRow({ name: "naïve 🐚", parked_bytes: 2 ** 40 });
  await containers.insert(row);
  expect(await containers.find("t", row.id)).toMatchObject(row);

  const items = [message("a\0b \ud800")];
  await addConversation(store, "conv", items);
  expect(await readItems(store, [{ parentId: "conv" }])).toEqual(items);

  const path = `/${randomBytes(3000).toString("base64url")}`;
  const file = { id: "first", container_id: row.id, path, source: "assistant", created_at: 1 };
  await store.containerFiles.addFiles([file]);
  expect(await store.containerFiles.putFile({ ...file, id: "second", source: "user" })).toMatchObject({
    ...file,
    source: "user",
  });
});

describe("at the same moment", () => {
  test("appends to a conversation lose nothing", async () => {
    const store = await storeForTest();
    await addConversation(store, "conv", []);
    await many(30, (index) => store.conversations.append("t", "conv", [message(`${index}`)]));
    expect(new Set((await readItems(store, [{ parentId: "conv" }])).map(({ content }) => content)).size).toBe(30);
  });

  test("each container goes to one of those who adopt it", async () => {
    const { containers } = await storeForTest();
    await many(40, () => containers.insert(containerRow()));
    const taken = await many(8, (index) => containers.transfer("dead", `heir-${index}`, { limit: 40 }));
    expect(taken.flat()).toHaveLength(40);
    expect(new Set(taken.flat().map(({ id }) => id)).size).toBe(40);
  });

  test("inserts do not pass a check together", async () => {
    const { containers } = await storeForTest();
    const atMostThree = (running) => expect(running.length).toBeLessThan(3);
    await many(9, () => containers.insert(containerRow(), atMostThree).catch(() => {}));
    expect(await containers.running("t")).toHaveLength(3);
  });
});

test("a former owner's late writes change nothing", async () => {
  const { containers, responses, db } = await storeForTest();
  const row = containerRow();
  await containers.insert(row);
  await containers.transfer("dead", "heir", { id: row.id });
  await containers.update(row, { status: "expired" });
  expect((await containers.find("t", row.id)).status).toBe("running");

  const response = { id: "resp", previous_response_id: null, status: "in_progress", output: [] };
  await responses.insert({ tenant: "t", container_id: null, expires_at: 2 ** 42 }, response, []);
  await db.updateTable("responses").set({ owner: "heir" }).execute();
  await responses.finish("t", { ...response, status: "completed" }, [], []);
  expect((await responses.find("t", "resp")).response.status).toBe("in_progress");
});

test("a chain of responses is in its own order, whatever the clocks that made its ids", async () => {
  const store = await storeForTest();
  const ids = ["resp_2", "resp_3", "resp_1"];
  for (const [index, id] of ids.entries()) await addResponse(store, id, ids[index - 1] ?? null, [message(id)]);
  const items = await readItems(store, await store.history.spansThrough("resp_1"));
  expect(items.map(({ content }) => content)).toEqual(ids);
  expect(await store.events.read("resp_1", 3e9)).toEqual([]);
});

test("a chain is erased from its end, and what a live response still needs is kept", async () => {
  const store = await storeForTest();
  for (let link = 0; link < 30; link++)
    await addResponse(store, `r${link}`, link ? `r${link - 1}` : null, [message("x")]);
  await store.db.updateTable("responses").set({ owner: null, expires_at: 1 }).execute();
  await addResponse(store, "live", "r1", []);
  await store.responses.purge(2);
  expect(await store.db.selectFrom("items").select("parent_id").orderBy("parent_id").execute()).toEqual([
    { parent_id: "r0" },
    { parent_id: "r1" },
  ]);
});

test("uploads at the same moment do not pass a tenant's quota together", async () => {
  const { files } = await storeForTest();
  const row = { tenant: "t", filename: "f", purpose: "p", bytes: 10, created_at: 1, expires_at: null };
  await many(9, () => files.insert({ ...row, id: newId("file") }, { quota_storage: 35 }).catch(() => {}));
  expect(await files.list("t", { limit: 9, order: "asc" })).toHaveLength(3);
});
