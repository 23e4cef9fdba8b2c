import { expect, onTestFinished, test } from "vitest";
import { CallLogs } from "../../src/turn-log/call-log.js";
import { Redactor } from "../../src/turn-log/redactor.js";
import { TurnLog } from "../../src/turn-log/writer.js";
import { exited } from "../support/api.js";
import { folderWith } from "../support/folder.js";
import { turnLogOf } from "../support/turn-log.js";

function callLogsIn(dataDir, serverId) {
  const turnLog = new TurnLog({ dataDir, rotateAtBytes: 1 << 20, redactor: new Redactor() });
  onTestFinished(() => turnLog.close());
  return new CallLogs(turnLog, dataDir, serverId);
}

const scope = { tenant: "t", key: "k", session: "s" };
const details = { call: "c", tool: "exec", commands: ["one", "two", "three"] };

test("a call that ends well leaves nothing open", async () => {
  const dataDir = folderWith();
  const logs = callLogsIn(dataDir, "a");
  const call = logs.open(scope, details);
  for (const stdout of details.commands) call.result({ stdout, outcome: exited(0) });
  call.close();

  expect((await turnLogOf(dataDir)).map(({ type, stdout }) => stdout ?? type)).toEqual([
    "command",
    ...details.commands,
  ]);
  expect(logs.listOpen()).toEqual([]);
});

test("the calls of a server that died get their missing results, from one of those who find them", async () => {
  const dataDir = folderWith();
  callLogsIn(dataDir, "dead")
    .open(scope, details)
    .result({ outcome: exited(0) });

  const heirs = [callLogsIn(dataDir, "a"), callLogsIn(dataDir, "b")];
  const [orphan] = heirs[0].listOpen();
  expect(orphan.owner).toBe("dead");
  for (const heir of heirs) heir.closeOrphan(orphan.name);

  const results = (await turnLogOf(dataDir)).filter(({ type }) => type === "result");
  expect(results.sort((a, b) => a.index - b.index)).toMatchObject([
    { index: 0, outcome: exited(0) },
    { ...scope, call: "c", index: 1, status: "interrupted", error: "server_restarted" },
    { index: 2, status: "not_run" },
  ]);
  expect(heirs[0].listOpen()).toEqual([]);
});
