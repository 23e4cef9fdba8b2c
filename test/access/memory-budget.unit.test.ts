import fc from "fast-check";
import { expect, test } from "vitest";
import { MemoryBudget } from "../../src/access/memory-budget.js";

const MB = 1 << 20;
const budgetOf = (megabytes) => new MemoryBudget({ request_memory: megabytes * MB, admission_wait_ms: 20 });

test("a large request waits for room, and is refused with Retry-After if none comes", async () => {
  const budget = budgetOf(10);
  const [first, second] = [budget.reserve(), budget.reserve()];
  await first.add(6 * MB);
  await expect(second.add(6 * MB)).rejects.toMatchObject({ status: 429, retryAfterSeconds: 2 });
  const waiting = second.add(6 * MB, 60_000);
  first.release();
  await waiting;
  expect(second.bytes).toBe(6 * MB);
});

test("one request may be larger than the budget, and small ones still have room beside it", () => {
  const budget = budgetOf(10);
  const fits = (bytes) => budget.reserve().tryAdd(bytes);
  expect([50 * MB, 5 * MB, 4 * MB, 4 * MB, 4 * MB, 2 * MB, 1000].map(fits)).toEqual([
    true,
    false,
    true,
    true,
    false,
    true,
    true,
  ]);
});

test("of two requests that wait for each other's memory, one gives way at once", async () => {
  const budget = budgetOf(10);
  const [first, second] = [budget.reserve(), budget.reserve()];
  for (const one of [first, second]) await one.add(5 * MB);
  const waiting = first.add(MB, 1e9);
  await expect(second.add(MB, 1e9)).rejects.toMatchObject({ status: 429 });
  second.release();
  await waiting;
});

test("a shared reservation is held until its last release", () => {
  const budget = budgetOf(10);
  const memory = budget.reserve();
  memory.share().tryAdd(MB);
  memory.release();
  expect(budget.used.small).toBe(MB);
  memory.release();
  expect(budget.used.small).toBe(0);
});

test("whatever requests do, the budget counts what they hold, and nothing once they have ended", () => {
  const action = fc.tuple(fc.nat(3), fc.option(fc.nat(6 * MB)));
  fc.assert(
    fc.property(fc.array(action), (actions) => {
      const budget = budgetOf(10);
      const all = Array.from({ length: 4 }, () => budget.reserve());
      for (const [index, bytes] of actions) {
        if (bytes === null) all[index].release();
        else all[index].tryAdd(bytes);
        expect(budget.used.small + budget.used.large).toBe(all.reduce((total, one) => total + one.bytes, 0));
      }
      for (const one of all) one.release();
      expect(budget.used).toEqual({ small: 0, large: 0 });
    }),
    { seed: 1 },
  );
});
