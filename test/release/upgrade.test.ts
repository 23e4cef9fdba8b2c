import { appendFileSync, cpSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import * as initial from "../../src/store/migrations/0001-initial.js";
import { openSqlite } from "../../src/store/sqlite.js";
import { openStore } from "../../src/store/store.js";
import { API_KEY, AUTO_SHELL, containerOf, stdoutOf } from "../support/api.js";
import { sandboxOf } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { installation } from "../support/installation.js";
import { spawnServer } from "../support/server-process.js";

test("a session, its shell and its jobs survive a restart onto a build with another supervisor", async () => {
  const newer = folderWith();
  for (const name of ["dist", "sandbox-images", "package.json"]) cpSync(name, join(newer, name), { recursive: true });
  symlinkSync(resolve("node_modules"), join(newer, "node_modules"));
  appendFileSync(join(newer, "dist/supervisor.cjs"), "// a newer build\n");

  const { start, dataDir } = installation();
  const old = await start(["--shell-mode", "persistent"]);
  const ask = ({ client }, input, previous_response_id?) =>
    client.responses.create({ model: "literal", input, tools: [AUTO_SHELL], previous_response_id });
  const first = await ask(old, "cd /tmp; word=kept; sleep 600 >/dev/null 2>&1 &");
  await old.stop();

  const upgraded = await spawnServer(dataDir, [], { SHELLYARD_API_KEY: API_KEY }, join(newer, "dist/cli/main.js"));
  onTestFinished(() => upgraded.stop());
  expect(stdoutOf(await ask(upgraded, "echo $PWD $word; pgrep -c sleep", first.id))).toEqual(["/tmp kept\n1\n"]);
  const toolsOf = async (id) => (await sandboxOf(dataDir, id).inspect()).Mounts[0].Name;
  expect(await toolsOf(await upgraded.create())).not.toBe(await toolsOf(containerOf(first)));
});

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
