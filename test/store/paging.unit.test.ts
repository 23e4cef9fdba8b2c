import fc from "fast-check";
import { expect, test } from "vitest";
import { toPage } from "../../src/protocol/common.js";
import { newId, randomHex } from "../../src/protocol/ids.js";
import { pageOfItems } from "../../src/responses/item-page.js";
import { collect } from "../support/api.js";
import { addConversation, addResponse, readItems, reserve, storeForTest } from "../support/store.js";

const query = fc.record({ limit: fc.integer({ min: 1, max: 6 }), order: fc.constantFrom("asc", "desc") });
const inOrder = (ids, order) => (order === "asc" ? ids : ids.toReversed());

async function visitAll(fetchPage) {
  const visited = [];
  for (let page = { has_more: true, last_id: undefined }; page.has_more; ) {
    page = await fetchPage(page.last_id);
    visited.push(...page.data.map(({ id }) => id));
  }
  return visited;
}

test("paging visits each of a tenant's rows once, also when the row that is the cursor is deleted", async () => {
  const store = await storeForTest();
  await fc.assert(
    fc.asyncProperty(
      fc.array(fc.boolean(), { maxLength: 20 }),
      query,
      fc.boolean(),
      async (areOurs, { limit, order }, deletes) => {
        const tenant = randomHex(8);
        const rows = areOurs.map((isOurs) => ({
          id: newId("snapshot"),
          tenant: isOurs ? tenant : "other",
          name: null,
          bytes: 1,
          created_at: 1,
          expires_at: null,
        }));
        for (const row of rows) await store.snapshots.insert(row);

        const visited = await visitAll(async (after) => {
          if (after && deletes) await store.snapshots.delete(after);
          return toPage(await store.snapshots.list(tenant, { limit, order, after }), limit);
        });
        expect(visited).toEqual(
          inOrder(
            rows.flatMap((row) => (row.tenant === tenant ? row.id : [])),
            order,
          ),
        );
      },
    ),
    { seed: 1, numRuns: 40 },
  );
});

test("paging visits each id of a history once, in its own order, however ids repeat and wherever responses end", async () => {
  const store = await storeForTest();
  const idsByResponse = fc.array(fc.array(fc.constantFrom(..."abcdefghij"), { maxLength: 6 }), {
    minLength: 1,
    maxLength: 4,
  });
  await fc.assert(
    fc.asyncProperty(idsByResponse, query, async (responses, { limit, order }) => {
      let last = null;
      for (const ids of responses) {
        const id = newId("response");
        await addResponse(
          store,
          id,
          last,
          ids.map((itemId) => ({ id: itemId, type: "message" })),
        );
        last = id;
      }
      const spans = await store.history.spansThrough(last);
      const visited = await visitAll((after) =>
        pageOfItems(store.history, spans, { limit, order, after, include: [] }, reserve()),
      );
      expect(visited).toEqual(inOrder([...new Set(responses.flat())], order));
    }),
    { seed: 1, numRuns: 60 },
  );
});

test("a chain that began in a conversation has that conversation's earlier items, and none twice", async () => {
  const store = await storeForTest();
  const [before, first, second, later] = [..."abcd"].map((id) => ({ id, type: "message" }));
  await addConversation(store, "conv", [before, first, later]);
  await addResponse(store, "resp_1", null, [first], { conversation: { id: "conv" } });
  await addResponse(store, "resp_2", "resp_1", [second]);
  expect(await readItems(store, await store.history.spansThrough("resp_2"))).toEqual([before, first, second]);
});

test("a history is read whole and in order where its responses have more items than one query takes", async () => {
  const store = await storeForTest();
  const items = Array.from({ length: 2500 }, (_, index) => ({ id: `m${index}`, type: "message" }));
  await addResponse(store, "resp_1", null, items.slice(0, 2200));
  await addResponse(store, "resp_2", "resp_1", items.slice(2200));
  const heads = await collect(store.history.heads(await store.history.spansThrough("resp_2"), "desc"));
  expect(heads.flat().map(({ id }) => id)).toEqual(items.map(({ id }) => id).toReversed());
});
