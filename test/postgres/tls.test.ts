import { sql } from "kysely";
import { expect, test } from "vitest";
import { openPostgres } from "../../src/store/database/postgres.js";

async function isEncrypted(query, host = "localhost") {
  const db = await openPostgres(`${process.env.TEST_DATABASE_URL.replace("127.0.0.1", host)}?${query}`);
  const { rows } = await sql`select ssl from pg_stat_ssl where pid = pg_backend_pid()`
    .execute(db)
    .finally(() => db.destroy());
  return rows[0].ssl;
}
const withCa = `sslmode=verify-full&sslrootcert=${process.env.TEST_DATABASE_CA}`;

test("a private CA is refused with the two ways to go on, and each of them works", async () => {
  await expect(isEncrypted("sslmode=require")).rejects.toThrow(/certificate.*sslrootcert=FILE.*uselibpqcompat=true/);
  expect(await isEncrypted(withCa)).toBe(true);
  expect(await isEncrypted("sslmode=require&uselibpqcompat=true")).toBe(true);
});

test("a certificate for another name, and a CA file that is missing, are named", async () => {
  await expect(isEncrypted(withCa, "10.88.0.1")).rejects.toThrow(/does not match certificate/);
  await expect(isEncrypted("sslrootcert=/absent.pem")).rejects.toMatchObject({
    code: "database_unavailable",
    message: expect.stringContaining("/absent.pem"),
  });
});
