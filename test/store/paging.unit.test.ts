import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { toPage } from "../../src/protocol/common.js";
import { newId, randomHex } from "../../src/protocol/ids.js";
import { pageOfItems } from "../../src/responses/item-page.js";
import { openStore } from "../../src/store/store.js";
import { databaseUrlOf } from "../support/backend.js";
import { folderWith } from "../support/folder.js";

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
  const dataDir = folderWith();
  const store = await openStore(dataDir, { databaseUrl: databaseUrlOf(dataDir) });
  onTestFinished(store.close);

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

test("paging visits each item of a conversation once, in its own order and not that of the ids", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.uniqueArray(fc.string({ minLength: 1 }), { maxLength: 20 }),
      query,
      async (ids, { limit, order }) => {
        const items = ids.map((id) => ({ id, type: "message" }));
        expect(await visitAll((after) => pageOfItems(items, { limit, order, after }, []))).toEqual(inOrder(ids, order));
      },
    ),
    { seed: 1, numRuns: 200 },
  );
});
