import { Shellyard } from "shellyard";
import { expect, inject, test } from "vitest";
import { meetOtherWorker, query } from "./database.cjs";

test("the seeded database is shared", async () => {
  const db = await Shellyard.attach(inject("database"));
  const address = await db.forward(5432);
  await meetOtherWorker(address);
  expect(await query(address, "select answer from seeded")).toEqual([{ answer: 42 }]);
});
