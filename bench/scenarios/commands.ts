import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Sandbox as E2bSandbox } from "e2b";
import { e2bAt } from "../../test/support/e2b.js";
import type { Sandbox } from "../contenders/contender.js";
import { shellyard } from "../contenders/shellyard.js";
import { calm, inTurns, repeat, timed } from "../measure.js";
import { startServer } from "../server.js";
import { type Bench, echoHi, sandboxesOf, timeEchoes, warmServer } from "./scenario.js";

const PER_TURN = 20;

export async function commands({ peers, report, scratchDir, scaled }: Bench): Promise<void> {
  await using server = await warmServer({ scratchDir, scaled });
  await using sandboxes = await sandboxesOf([shellyard(server), ...peers]);
  const persistent = await shellyard(server, { shell_mode: "persistent" }).create();
  const paced = await shellyard(server).create();

  const samples = await inTurns(scaled(20), {
    ...sandboxes.each((sandbox) => () => timeEchoes(sandbox, PER_TURN)),
    persistent: () => timeEchoes(persistent, PER_TURN),
    paced: () => repeat(PER_TURN, () => sleep(20).then(() => timed(() => echoHi(paced)))),
  });
  report.compare("`echo hi`, stateless, back to back", samples.Shellyard, samples, 15);
  report.compare("The same, 20 ms apart", samples.paced, samples);
  report.compare("`echo hi`, persistent", samples.persistent, samples, 25);
}

/** Each round has a server of its own, which has answered no request before its container is created. */
export async function firstCommands({ peers, report, scratchDir, scaled }: Bench): Promise<void> {
  await using sandboxes = await sandboxesOf(peers);
  async function onNewServer() {
    await using server = await startServer(scratchDir);
    await calm();
    const sandbox = await shellyard(server).create();
    await calm();
    return await timeEchoes(sandbox, 100);
  }

  const turns = { ...sandboxes.each((sandbox) => () => timeEchoes(sandbox, PER_TURN)), own: onNewServer };
  const samples = await inTurns(scaled(5), turns);
  report.compare("The first 100 stateless commands of a new server", samples.own, samples, 10);
}

export async function e2bCommands({ peers, report, scratchDir, scaled }: Bench): Promise<void> {
  await using server = await warmServer({ scratchDir, scaled });
  await using sandboxes = await sandboxesOf(peers);
  const sandbox = await E2bSandbox.create(e2bAt(server, server.apiKey));
  const echo = async () => assert.equal((await sandbox.commands.run("echo hi")).stdout, "hi\n");

  const samples = await inTurns(scaled(10), {
    ...sandboxes.each((peer) => () => timeEchoes(peer, PER_TURN / 2)),
    own: () => repeat(PER_TURN, () => timed(echo)),
  });
  report.compare("`echo hi` through E2B's SDK, in a login shell", samples.own, samples);
}

export async function smallFiles({ peers, report, scratchDir, scaled }: Bench): Promise<void> {
  await using server = await warmServer({ scratchDir, scaled });
  await using sandboxes = await sandboxesOf([shellyard(server), ...peers]);
  const writeAndRead = async (sandbox: Sandbox) => {
    const content = randomBytes(1024);
    await sandbox.write("small.bin", content);
    assert.ok(content.equals(await sandbox.read("small.bin")));
  };

  const turns = sandboxes.each((sandbox) => () => repeat(PER_TURN / 2, () => timed(() => writeAndRead(sandbox))));
  const samples = await inTurns(scaled(10), turns);
  report.compare("Write and read a 1 KB file", samples.Shellyard, samples, 20, { movesFiles: true });
}
