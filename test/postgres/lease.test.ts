import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { expect, onTestFinished, test } from "vitest";
import { Lease } from "../../src/peers/lease.js";
import { openStore } from "../../src/store/store.js";
import { databaseUrlOf } from "../support/backend.js";
import { folderWith } from "../support/folder.js";
import { movableAddress } from "./support.js";

const LEASE_MS = 7500;

async function heldLease() {
  const dataDir = folderWith();
  const address = await movableAddress(5432);
  const url = new URL(new URL(databaseUrlOf(dataDir)).pathname, address.url).href;
  const { db, serverId, close } = await openStore(dataDir, { databaseUrl: url });
  const said = [];
  const lease = await Lease.open(url, { db, serverId, leaseMs: LEASE_MS, log: { warn: (text) => said.push(text) } });
  onTestFinished(() => lease.giveUp().then(close));
  await lease.on("lost", (reason) => said.push(`lost: ${reason}`)).take("http://127.0.0.1:1");
  /** Holds the renewals up for that share of the lease. */
  const stall = (share) =>
    db.transaction().execute(async (transaction) => {
      await sql`lock table servers`.execute(transaction);
      await sleep(share * LEASE_MS);
    });
  await sleep(200);
  return { db, address, said, stall };
}

test("a database that is slow to answer and to connect costs no connection and no lease", async () => {
  const { db, address, said, stall } = await heldLease();
  address.slowConnects(LEASE_MS / 2);
  await stall(0.45);
  await sql`select pg_sleep(${LEASE_MS / 1000})`.execute(db);
  expect(said).toEqual([]);
});

test("a silent failover right after a slow spell costs no lease", async () => {
  const { address, said, stall } = await heldLease();
  await stall(0.82);
  await sleep(300);
  address.silence();
  await sleep(1.2 * LEASE_MS);
  expect(said).toContainEqual(expect.stringContaining("gone silent"));
  expect(said).not.toContainEqual(expect.stringContaining("lost"));
});
