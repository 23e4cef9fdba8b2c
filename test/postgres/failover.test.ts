import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { openPostgres } from "../../src/store/database/postgres.js";
import { psql } from "../support/backend.js";
import { docker } from "../support/engine.js";
import { folderWith } from "../support/folder.js";
import { spawnServer } from "../support/server-process.js";
import { movableAddress, primaryAndStandby } from "./support.js";

const UNAVAILABLE = { status: 503, code: "database_unavailable" };
const LEASE_MS = 6000;

async function open(url, limits?) {
  const db = await openPostgres(url, limits);
  onTestFinished(() => db.destroy());
  return db;
}

test("servers ride out a failover that drops their connections in silence", async () => {
  const { primary, standby } = await primaryAndStandby();
  const address = await movableAddress(primary.port);
  const dataDir = folderWith();
  const flags = ["--database-url", address.url, "--lease-ms", String(LEASE_MS)];
  const [a, b] = await Promise.all([spawnServer(dataDir, flags), spawnServer(dataDir, flags)]);
  const label = `dev.shellyard.installation=${psql(primary.url, "select value from meta where key = 'installation_id'").trim()}`;
  onTestFinished(async () => {
    await Promise.all([a.stop(), b.stop()]);
    for (const { Id } of await docker.listContainers({ all: true, filters: { label: [label] } }))
      await docker.getContainer(Id).remove({ force: true });
  });
  const id = await a.create({ shell_mode: "persistent" });
  await b.run(id, "A=kept");

  standby.promote();
  address.moveTo(standby.port);
  address.silence();
  // This meets a dead connection, which would otherwise hold it for two minutes.
  await expect(b.client.containers.list({}, { maxRetries: 0 })).rejects.toMatchObject(UNAVAILABLE);
  await sleep(LEASE_MS);

  for (const server of [a, b]) {
    expect((await server.run(id, "echo $A")).stdout).toBe("kept\n");
    expect(server.printed.stderr).not.toContain("lost its lease");
  }
});

test("a connection that has timed out is not used again", async () => {
  const address = await movableAddress(5432);
  const db = await open(address.url, { connections: 1, queryTimeoutMs: 1000 });
  await sql`select 1`.execute(db);
  address.silence();
  await expect(sql`select 1`.execute(db)).rejects.toMatchObject(UNAVAILABLE);
  expect((await sql`select 2 as n`.execute(db)).rows).toEqual([{ n: 2 }]);
});

test("a connection to a standby is given up at its first write", async () => {
  const { primary, standby } = await primaryAndStandby();
  const address = await movableAddress(standby.port);
  const db = await open(address.url, { connections: 1 });
  const write = () => sql`create table t (n int)`.execute(db);
  await expect(write()).rejects.toMatchObject({ ...UNAVAILABLE, message: expect.stringContaining("read-only") });
  address.moveTo(primary.port);
  await write();
  expect(psql(primary.url, "select count(*) from t")).toBe("0\n");
});

test("a transaction whose backend is ended is a 503 with that cause, and a mistake in SQL is not", async () => {
  const db = await open(process.env.TEST_DATABASE_URL);
  const ended = db
    .transaction()
    .execute((transaction) => sql`select pg_terminate_backend(pg_backend_pid())`.execute(transaction));
  await expect(ended).rejects.toMatchObject({ ...UNAVAILABLE, message: expect.stringContaining("administrator") });
  await expect(sql`select 1 / 0`.execute(db)).rejects.toMatchObject({ code: "22012" });
  await expect(sql`select ${1}::int, $2::int`.execute(db)).rejects.toMatchObject({ code: "08P01" });
});
