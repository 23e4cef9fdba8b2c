import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { sql } from "../src/database.js";
import { placeOrder, totalOf } from "../src/orders.js";

sql(readFileSync(new URL("../schema.sql", import.meta.url)));

test("a customer's orders add up", () => {
  placeOrder("O'Neil", 1200);
  placeOrder("O'Neil", 34);
  placeOrder("Ada", 5);
  assert.equal(totalOf("O'Neil"), 1234);
});

test("the database refuses a free order", () => {
  assert.throws(() => placeOrder("Ada", 0), /violates check constraint/);
});
