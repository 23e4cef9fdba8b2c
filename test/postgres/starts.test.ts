import { expect, onTestFinished, test } from "vitest";
import { openStore } from "../../src/store/store.js";
import { databaseUrlOf, psql } from "../support/backend.js";
import { folderWith } from "../support/folder.js";

async function open(dataDir, databaseUrl = databaseUrlOf(dataDir)) {
  const store = await openStore(dataDir, { databaseUrl });
  onTestFinished(store.close);
  return store;
}

test("servers that start together on an empty database all get the one installation", async () => {
  const dataDir = folderWith();
  const stores = await Promise.all([1, 2, 3, 4].map(() => open(dataDir)));
  expect(new Set(stores.map(({ installationId }) => installationId)).size).toBe(1);
});

test("starts amid another server's traffic leave no lock behind", async () => {
  const dataDir = folderWith();
  const busy = await open(dataDir);
  let isStarting = true;
  const traffic = [1, 2, 3].map(async () => {
    while (isStarting) await busy.servers.all();
  });
  for (let n = 0; n < 10; n++) await (await openStore(dataDir, { databaseUrl: databaseUrlOf(dataDir) })).close();
  isStarting = false;
  await Promise.all(traffic);
  const ours = "database = (select oid from pg_database where datname = current_database())";
  expect(psql(databaseUrlOf(dataDir), `select count(*) from pg_locks where locktype = 'advisory' and ${ours}`)).toBe(
    "0\n",
  );
});

test("a transaction has a timeout for being idle, which ends with it", async () => {
  const { db } = await open(folderWith());
  const read = (from) =>
    from
      .selectNoFrom(({ fn, val }) => fn("current_setting", [val("idle_in_transaction_session_timeout")]).as("value"))
      .execute();
  expect(await db.transaction().execute(read)).toEqual([{ value: "1min" }]);
  expect(await db.transaction().setIsolationLevel("repeatable read").execute(read)).toEqual([{ value: "1min" }]);
  expect(await read(db)).toEqual([{ value: "0" }]);
});
