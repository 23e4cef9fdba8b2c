import { onTestFinished } from "vitest";
import { MemoryBudget } from "../../src/access/memory-budget.js";
import { settingsSchema } from "../../src/settings/schema.js";
import { openStore } from "../../src/store/store.js";
import { collect } from "./api.js";
import { databaseUrlOf } from "./backend.js";
import { folderWith } from "./folder.js";

export async function storeForTest() {
  const dataDir = folderWith();
  const store = await openStore(dataDir, { databaseUrl: databaseUrlOf(dataDir) });
  onTestFinished(store.close);
  return store;
}

export const reserve = () => new MemoryBudget(settingsSchema.parse({})).reserve();

export const addConversation = (store, id, items) =>
  store.conversations.insert({ id, tenant: "t", metadata: "{}", created_at: 1, changed_at: 1, deletions: 0 }, items);

export const addResponse = (store, id, previous_response_id, input, { container_id = null, ...fields } = {}) =>
  store.responses.insert(
    { tenant: "t", container_id, expires_at: 2 ** 42 },
    { id, previous_response_id, status: "completed", output: [], ...fields },
    input,
  );

export async function readItems({ history }, spans) {
  const heads = (await collect(history.heads(spans, "asc"))).flat();
  return Promise.all(heads.map((head) => history.load(head)));
}
