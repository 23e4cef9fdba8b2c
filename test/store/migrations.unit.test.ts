import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { openSqlite } from "../../src/store/database/sqlite.js";
import * as initial from "../../src/store/migrations/0001-initial.js";
import { openStore } from "../../src/store/store.js";
import { folderWith } from "../support/folder.js";

test("a database of the first format opens with its rows", async () => {
  const dataDir = folderWith();
  const db = openSqlite(dataDir);
  await initial.up(db);
  await sql`create table kysely_migration (name varchar(255) primary key, timestamp varchar(255) not null)`.execute(db);
  await sql`insert into kysely_migration values ('0001-initial', '2026-01-01T00:00:00.000Z')`.execute(db);
  const row = { id: "cntr_1", tenant: "t", name: "n", status: "running", config: "{}", sandbox_id: "s", owner: "o" };
  await db
    .insertInto("containers")
    .values({ ...row, created_at: 1, last_active_at: 2, expires_at: 3 })
    .execute();
  await db.destroy();

  const store = await openStore(dataDir);
  onTestFinished(store.close);
  expect(await store.containers.list("t", { limit: 5, order: "asc", status: "running" })).toMatchObject([row]);
});
