import { randomBytes } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { newId } from "../../src/protocol/ids.js";
import { openStore } from "../../src/store/store.js";
import { databaseUrlOf } from "../support/backend.js";
import { folderWith } from "../support/folder.js";

/** What every database must do. */

async function open(dataDir = folderWith(), databaseUrl = databaseUrlOf(dataDir)) {
  const store = await openStore(dataDir, { databaseUrl: databaseUrl || undefined });
  onTestFinished(store.close);
  return store;
}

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
  const { containers, conversations } = await open();
  const row = containerRow({ name: "naïve 🐚" });
  await containers.insert(row);
  expect(await containers.find("t", row.id)).toEqual(row);

  const items = [message("a\0b \ud800")];
  await conversations.insert({ id: "conv", tenant: "t", metadata: "{}", created_at: 1 }, items);
  expect(await conversations.items("conv")).toEqual(items);

  const path = `/${randomBytes(3000).toString("base64url")}`;
  const file = { id: "first", container_id: row.id, path, source: "assistant", created_at: 1 };
  await containers.addFiles([file]);
  expect(await containers.putFile({ ...file, id: "second", source: "user" })).toEqual({ ...file, source: "user" });
});

describe("at the same moment", () => {
  test("appends to a conversation lose nothing", async () => {
    const { conversations } = await open();
    await conversations.insert({ id: "conv", tenant: "t", metadata: "{}", created_at: 1 }, []);
    await many(30, (index) => conversations.append("t", "conv", [message(`${index}`)]));
    expect(new Set((await conversations.items("conv")).map(({ content }) => content)).size).toBe(30);
  });

  test("each container goes to one of those who adopt it", async () => {
    const { containers } = await open();
    await many(40, () => containers.insert(containerRow()));
    const taken = await many(8, (index) => containers.transfer("dead", `heir-${index}`, { limit: 40 }));
    expect(taken.flat()).toHaveLength(40);
    expect(new Set(taken.flat().map(({ id }) => id)).size).toBe(40);
  });

  test("inserts do not pass a check together", async () => {
    const { containers } = await open();
    const atMostThree = (running) => expect(running.length).toBeLessThan(3);
    await many(9, () => containers.insert(containerRow(), atMostThree).catch(() => {}));
    expect(await containers.running("t")).toHaveLength(3);
  });
});

test("a former owner's late writes change nothing", async () => {
  const { containers, responses, db } = await open();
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
  const { responses } = await open();
  const ids = ["resp_2", "resp_3", "resp_1"];
  for (const [index, id] of ids.entries()) {
    const response = { id, previous_response_id: ids[index - 1] ?? null, output: [] };
    await responses.insert({ tenant: "t", container_id: null, expires_at: 2 ** 42 }, response, [message(id)]);
  }
  const { items, first } = await responses.chain("resp_1");
  expect([items.map(({ content }) => content), first.id]).toEqual([ids, "resp_2"]);
  expect(await responses.events("resp_1", 3e9, 1)).toEqual([]);
});
