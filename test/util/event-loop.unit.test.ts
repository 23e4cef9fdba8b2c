import { stat } from "node:fs/promises";
import { expect, test } from "vitest";
import { yieldIfLarge } from "../../src/util/event-loop.js";

test.for([
  [90 << 20, true],
  [1000, false],
])("after a pass over %i bytes that I/O began, a timer that is due fires first: %s", async ([bytes, firesFirst]) => {
  await stat(".");
  let hasFired = false;
  setTimeout(() => {
    hasFired = true;
  });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  await yieldIfLarge(bytes);
  expect(hasFired).toBe(firesFirst);
});
