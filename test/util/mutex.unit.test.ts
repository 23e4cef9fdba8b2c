import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Mutex } from "../../src/util/mutex.js";

test("tasks run one at a time and in order, past one that fails and one that is aborted while it waits", async () => {
  const mutex = new Mutex();
  const seen = [];
  const task = (name) => async () => {
    seen.push(`${name} begins`);
    await nextTurn();
    seen.push(`${name} ends`);
    if (name === "first") throw new Error("failed");
  };
  const controller = new AbortController();
  const results = [mutex.run(task("first")), mutex.run(task("aborted"), controller.signal), mutex.run(task("last"))];
  controller.abort();

  expect((await Promise.allSettled(results)).map(({ status }) => status)).toEqual([
    "rejected",
    "rejected",
    "fulfilled",
  ]);
  expect(seen).toEqual(["first begins", "first ends", "last begins", "last ends"]);
});
