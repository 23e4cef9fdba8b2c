import { appendFileSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { agentsDir, turnLogFiles } from "../../src/turn-log/files.js";
import { readTurnLog } from "../../src/turn-log/reader.js";
import { Redactor } from "../../src/turn-log/redactor.js";
import { TurnLog } from "../../src/turn-log/writer.js";
import { collect } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { turnLogOf } from "../support/turn-log.js";

function logIn(dataDir, rotateAtBytes = 1 << 20) {
  const log = new TurnLog({ dataDir, rotateAtBytes, redactor: new Redactor() });
  onTestFinished(() => log.close());
  const write = (stdout) => log.for({ tenant: "t", session: "s" })({ type: "result", call: "c", index: 0, stdout });
  return { log, write };
}

const outputsIn = async (dataDir) => (await collect(readTurnLog(dataDir))).map(({ record }) => record.stdout);
const line = (fields) => JSON.stringify({ v: 1, time: "t", session: "s", type: "result", ...fields });

test("rotates before a file would pass its size, and is read back whole and in order", async () => {
  const dataDir = folderWith();
  const { write } = logIn(dataDir, 500);
  const texts = Array.from({ length: 40 }, (_, index) => `é${index}`);
  for (const text of texts) write(text);
  const sizes = turnLogFiles(dataDir).map((file) => statSync(file).size);
  expect(sizes.length).toBeGreaterThan(5);
  expect(Math.max(...sizes)).toBeLessThanOrEqual(500);

  const long = "€".repeat(100_000);
  write(long);
  expect(await outputsIn(dataDir)).toEqual([...texts, long]);
});

test("purges old files, but never the one being written", async () => {
  const dataDir = folderWith();
  const { log, write } = logIn(dataDir, 1);
  for (const text of ["old", "recent", "open"]) write(text);
  const [old, , open] = turnLogFiles(dataDir);
  for (const file of [old, open]) utimesSync(file, 1, 1);
  log.purge(2000);
  expect(await outputsIn(dataDir)).toEqual(["recent", "open"]);
});

test("keeps unknown fields and the raw line, and flags flaws without stopping", async () => {
  const lines = [
    line({ extra: 1 }),
    line({}).slice(0, 20),
    "",
    "null",
    `\x1b[0m> ${line({ stdout: "x" })}\r`,
    '{"v":1,"ti',
  ];
  const read = await collect(readTurnLog(folderWith({ "turns/a.jsonl": lines.join("\n") })));
  expect(read.map(({ number, flaw }) => [number, flaw])).toEqual([
    [1, undefined],
    [2, "torn"],
    [4, "noise"],
    [5, "noise"],
    [6, "torn"],
  ]);
  expect(read[0]).toMatchObject({ raw: lines[0], record: { extra: 1 } });
  expect(read[3].record.stdout).toBe("x");
});

test("a follower waits for the rest of a line, and finds new files and new agents", async () => {
  const half = line({ stdout: "second" });
  const dataDir = folderWith({ "turns/0.jsonl": `${line({ stdout: "first" })}\n${half.slice(0, 30)}` });
  const following = new AbortController();
  const lines = readTurnLog(dataDir, following.signal);
  const next = async () => (await lines.next()).value?.record.stdout;
  expect(await next()).toBe("first");
  appendFileSync(join(dataDir, "turns/0.jsonl"), `${half.slice(30)}\n`);
  expect(await next()).toBe("second");
  logIn(dataDir).write("rotated");
  expect(await next()).toBe("rotated");
  logIn(join(agentsDir(dataDir), "one")).write("agent");
  expect(await next()).toBe("agent");
  following.abort();
  expect(await next()).toBeUndefined();
});

test("a tenant's secret is masked in variables, and not in commands", async () => {
  const [dataDir, redactor] = [folderWith(), new Redactor()];
  redactor.learn("t", ["plain words"]);
  const log = new TurnLog({ dataDir, rotateAtBytes: 9999, redactor });
  log.for({ tenant: "t", session: "s" })({ type: "command", commands: ["plain words"], env: { A: "plain words" } });
  log.close();
  expect(await turnLogOf(dataDir)).toMatchObject([{ commands: ["plain words"], env: { A: "[redacted]" } }]);
});
