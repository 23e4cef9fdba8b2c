import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { copyDatabase, isUnused } from "../../src/store/database/copy.js";
import { openStore } from "../../src/store/store.js";
import { releases } from "../release/fixtures.js";
import { databaseUrlOf } from "../support/backend.js";
import { folderWith } from "../support/folder.js";
import { addConversation, addResponse } from "../support/store.js";

async function open(dataDir, databaseUrl) {
  const store = await openStore(dataDir, { databaseUrl });
  onTestFinished(store.close);
  return store;
}

/** These describe running servers or the format, and are not copied. */
const NOT_COPIED = /^(servers|rate_limits|kysely_.*)$/;

async function rowsByTable(db, tables) {
  const rowsOf = async (table) => (await sql`select * from ${sql.table(table)}`.execute(db)).rows;
  const inOrder = (rows) => rows.map((row) => JSON.stringify(Object.entries(row).sort())).sort();
  return Object.fromEntries(await Promise.all(tables.map(async (table) => [table, inOrder(await rowsOf(table))])));
}

test("a copy to the database under test and back to SQLite has every row of every table", async () => {
  const [firstDir, middleDir] = [folderWith(), folderWith()];
  releases[0].unpackDataFolder(firstDir);
  const [first, middle, last] = [
    await open(firstDir),
    await open(middleDir, databaseUrlOf(middleDir)),
    await open(folderWith()),
  ];
  const items = Array.from({ length: 120 }, (_, index) => ({
    id: `msg_${index}`,
    type: "compaction",
    encrypted_content: "x".repeat(3000),
  }));
  await addResponse(first, "resp", null, []);
  await first.responses.addCommandOutput("resp", "item", 1, {});
  await addConversation(first, "conv", items);
  await first.idempotency.insert({
    tenant: "t",
    key_hash: "k",
    fingerprint: "f",
    subject_id: "s",
    answer: null,
    owner: null,
    expires_at: 1,
  });
  const cited = {
    id: "cfile",
    container_id: "c",
    path: "/a",
    source: "user",
    bytes: 1,
    sha256: "s",
    created_at: 1,
  };
  await first.citedFiles.insert(cited);
  await first.deletedContainers.put({ id: "d", tenant: "t", summary: "{}", deleted_at: 1 });
  const preview = { id: "p", tenant: "t", container_id: "c", port: 1, key_id: "k", created_at: 1, expires_at: 2 };
  await first.previews.insert(preview);
  await first.unanswered.insert({ response_id: "resp", tenant: "t", fingerprint: "f", started_at: 0, expires_at: 1 });
  expect([await isUnused(first.db), await isUnused(middle.db)]).toEqual([false, true]);

  await copyDatabase(first.db, middle.db);
  await copyDatabase(middle.db, last.db);

  const tables = (await first.db.introspection.getTables())
    .map(({ name }) => name)
    .filter((name) => !NOT_COPIED.test(name));
  const original = await rowsByTable(first.db, tables);
  expect(tables.filter((table) => original[table].length === 0)).toEqual([]);
  expect(await rowsByTable(last.db, tables)).toEqual(original);
});
