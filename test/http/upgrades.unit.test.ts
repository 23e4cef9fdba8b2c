import { once } from "node:events";
import { createServer } from "node:http";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { reportError } from "../../src/http/report-error.js";
import { serveUpgrades } from "../../src/http/upgrades.js";

test("an internal error of an upgrade is in the log, as its message says", async () => {
  const lines = [];
  const log = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const server = createServer();
  serveUpgrades(server, [{ path: /^\/$/, handle: () => Promise.reject(new Error("the cause")) }], {
    checkHost() {},
    previewHosts: { serves: () => false },
    report: (thrown) => reportError(thrown, log, { countError() {} }),
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());

  await expect(once(new WebSocket(`ws://127.0.0.1:${server.address().port}/`), "open")).rejects.toThrow("500");
  expect(lines).toMatchObject([{ err: { message: "the cause" } }]);
});
