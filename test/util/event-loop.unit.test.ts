import { once } from "node:events";
import { stat } from "node:fs/promises";
import { MessageChannel } from "node:worker_threads";
import { expect, onTestFinished, test } from "vitest";
import { letOthersRun } from "../../src/util/event-loop.js";
import { withTimeout } from "../../src/util/signals.js";
import { blockEventLoop } from "../support/event-loop.js";

test("a timer that came due during an I/O callback fires before the work goes on", async () => {
  await stat(".");
  let hasFired = false;
  setTimeout(() => {
    hasFired = true;
  });
  blockEventLoop(10);
  await letOthersRun();
  expect(hasFired).toBe(true);
});

test("an answer that arrived while the event loop was blocked is not late", async () => {
  const { port1, port2 } = new MessageChannel();
  onTestFinished(() => port1.close());
  await new Promise(setImmediate);
  const answer = withTimeout(10, once(port1, "message"), () => new Error("late"));
  port2.postMessage("here");
  blockEventLoop(50);
  expect(await answer).toEqual(["here"]);
});

test("an answer that never comes is late, also after more than one check", () =>
  expect(withTimeout(600, new Promise(() => {}), () => new Error("late"))).rejects.toThrow("late"));
