const { execSync } = require("node:child_process");
const { expect, jest: mocks, test } = require("@jest/globals");
const { Shellyard } = require("shellyard");
const { meetOtherWorker, query } = require("./database.cjs");

test("the seeded database is shared, and checks passwords", async () => {
  const db = await Shellyard.attach(process.env.DATABASE_BOX);
  const address = await db.forward(5432);
  await meetOtherWorker(address);
  expect(await query(address, "select answer from seeded")).toEqual([{ answer: 42 }]);
  await expect(query(address, "select 1", "wrong")).rejects.toThrow("password authentication failed");

  const migration = `require("./database.cjs").query(${JSON.stringify(address)}, "select 7 as n").then(([{ n }]) => console.log("n=" + n))`;
  expect(String(execSync("node", { input: migration }))).toBe("n=7\n");
  await db.close();
});

test("a worker has a yard of its own, under fake timers", async () => {
  mocks.useFakeTimers({ now: new Date("2040-01-01"), doNotFake: ["nextTick"] });
  const yard = await Shellyard.embedded();
  const box = await yard.create();
  await box.copyIn("init.sql");
  expect((await box.exec("cat init.sql -", { stdin: Buffer.from("piped") })).stdout).toMatch(/seeded.*piped/s);
  await expect(box.readFile("absent")).rejects.toMatchObject({ code: "file_not_found" });
  await yard.close();
});
