const { expect, test } = require("@jest/globals");
const nock = require("nock");
const { Shellyard } = require("shellyard");
const { meetOtherWorker, query } = require("./database.cjs");

test("HTTP mocks leave a forwarded port alone", async () => {
  const db = await Shellyard.attach(process.env.DATABASE_BOX);
  nock.disableNetConnect();
  const address = await db.forward(5432);
  await meetOtherWorker(address);
  expect(await query(address, "select answer from seeded")).toEqual([{ answer: 42 }]);
  await db.close();
});
