import assert from "node:assert/strict";
import { after, test } from "node:test";
import postgres from "postgres";

const sql = postgres(process.env.DATABASE_URL);
after(() => sql.end());
await sql.file("schema.sql");

test("a customer's orders add up", async () => {
  await sql`insert into orders (customer, cents) values ('Ada', 1200), ('Ada', 34), ('Bo', 5)`;
  const [{ total }] = await sql`select sum(cents)::int as total from orders where customer = 'Ada'`;
  assert.equal(total, 1234);
});

test("the database refuses a free order", async () => {
  await assert.rejects(sql`insert into orders (customer, cents) values ('Ada', 0)`, /violates check constraint/);
});
