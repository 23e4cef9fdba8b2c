// The figures of docs/operations/sizing.md: two servers on the tests' Kubernetes and PostgreSQL.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, statfsSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import prepareCluster from "../test/cluster/global-setup.js";
import { databaseUrlOf, psql } from "../test/support/backend.js";
import { removeSandboxes } from "../test/support/engine.js";
import { shellStep, startScriptedUpstream } from "../test/support/scripted-upstream.js";
import { spawnServer } from "../test/support/server-process.js";
import { median, repeat, timed } from "./measure.js";
import { availableBytes, cpuMs, MB, pidsOf, residentBytes } from "./processes.js";
import { Report } from "./report.js";

const [PODS, AT_ONCE, COMMANDS, STEPS, IDLE_SECONDS] = [50, 5, 500, 50, 20];

await prepareCluster();
const report = new Report();
const dataDir = mkdtempSync(join(tmpdir(), "shellyard-bench-"));
const upstream = await startScriptedUpstream();
const flags = ["--upstream-url", upstream.url, "--context-window", "1000000", "--pod-cpu-request", "0.01"];
const [owner, other] = [await spawnServer(dataDir, flags), await spawnServer(dataDir, flags)];
const [apiServer] = pidsOf(/^kube-apiserver/);
const echo = async (server, id) => assert.equal((await server.run(id, "echo hi")).stdout, "hi\n");
const start = async () => echo(owner, await owner.create());

async function commands(id: string): Promise<void> {
  await repeat(COMMANDS, () => timed(() => echo(other, id)));
  const cpuBefore = [owner.pid, apiServer].map((pid) => cpuMs([pid]));
  report.value("`echo hi` at its owner", median(await repeat(COMMANDS, () => timed(() => echo(owner, id)))), "ms");
  report.value("CPU for it, in the server", (cpuMs([owner.pid]) - cpuBefore[0]) / COMMANDS, "ms");
  report.value("CPU for it, in the API server", (cpuMs([apiServer]) - cpuBefore[1]) / COMMANDS, "ms");
  const forwardingBefore = cpuMs([other.pid]);
  report.value("`echo hi`, forwarded", median(await repeat(COMMANDS, () => timed(() => echo(other, id)))), "ms");
  report.value("CPU for it, in the server that forwards", (cpuMs([other.pid]) - forwardingBefore) / COMMANDS, "ms");
}

async function steps(container_id: string): Promise<void> {
  const tools = [{ type: "shell", environment: { type: "container_reference", container_id } }];
  const respond = () => {
    upstream.script(...Array.from({ length: STEPS }, () => shellStep("echo hi")), { text: "Done." });
    return timed(() => owner.client.responses.create({ model: "scripted", input: "Go.", tools }));
  };
  const ask = (statement) => Number(psql(databaseUrlOf(dataDir), statement));
  const readings = () => ({
    server: cpuMs([owner.pid]),
    database: cpuMs(pidsOf(/^postgres/)) + cpuMs(pidsOf(/^postgres.-D/), "children"),
    writes: ask("select pg_current_xact_id()"),
    bytes: ask("select pg_database_size(current_database())"),
  });
  await repeat(3, respond);
  const before = readings();
  await repeat(6, respond);
  const after = readings();
  const each = (name) => (after[name] - before[name]) / (6 * STEPS);
  report.value("CPU for a model step with one command, in the server", each("server"), "ms");
  report.value("The same, in PostgreSQL", each("database"), "ms");
  report.value("Writes for it", each("writes"), "commits");
  report.value("Growth of the database for it", each("bytes") / 1000, "kB");
}

async function crowd(): Promise<void> {
  const diskUsed = () => ((disk) => (disk.blocks - disk.bfree) * disk.bsize)(statfsSync(process.env.KUBECONFIG));
  const readings = () => [-availableBytes(), diskUsed(), residentBytes(owner.pid), residentBytes(apiServer)];
  const before = readings();
  const ms = await timed(() =>
    Promise.all(Array.from({ length: AT_ONCE }, () => repeat(PODS / AT_ONCE, () => timed(start)))),
  );
  report.value(`Starts on the one node, ${AT_ONCE} at a time`, (60_000 * PODS) / ms, "a minute");

  await sleep(10_000);
  const cpuBefore = cpuMs([owner.pid]);
  await sleep(IDLE_SECONDS * 1000);
  report.value(
    `The server's share of a core, with ${PODS} idle`,
    (cpuMs([owner.pid]) - cpuBefore) / IDLE_SECONDS / 10,
    "%",
  );
  const names = ["memory of the whole machine", "the node's disk", "memory of the server", "memory of the API server"];
  for (const [index, bytes] of readings().entries())
    report.value(`For each idle session: ${names[index]}`, (bytes - before[index]) / PODS / MB, "MB");
  report.value("The server's memory then", residentBytes(owner.pid) / MB, "MB");
}

try {
  report.value("Create to first output, pool miss", median(await repeat(5, () => timed(start))), "ms");
  const id = await owner.create();
  await commands(id);
  await steps(id);
  await crowd();
  await owner.stop("SIGKILL");
  report.value(
    "From an owner's death to the next output, with the default lease",
    (await timed(() => echo(other, id))) / 1000,
    "s",
  );
} finally {
  await Promise.all([owner.stop(), other.stop(), upstream.close()]);
  await removeSandboxes(dataDir);
  rmSync(dataDir, { recursive: true });
}
console.log(String(report));
