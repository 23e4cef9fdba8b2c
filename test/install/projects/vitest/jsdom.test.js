// @vitest-environment jsdom
import { Shellyard } from "shellyard";
import { expect, inject, test, vi } from "vitest";
import { meetOtherWorker, options, query } from "./database.cjs";

test("under jsdom and in 2040, a worker starts a database of its own, and forgets to close it", async () => {
  await meetOtherWorker(await (await Shellyard.attach(inject("database"))).forward(5432));
  vi.setSystemTime("2040-01-01");
  const db = await (await Shellyard.embedded()).create({ ...options, signal: new AbortController().signal });
  expect(await query(await db.forward(5432), "select * from arrivals")).toEqual([]);
  expect((await db.exec("cat", { stdin: Buffer.from("piped") })).stdout).toBe("piped");
});
