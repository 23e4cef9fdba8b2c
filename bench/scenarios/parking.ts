import assert from "node:assert/strict";
import { sandboxesOf } from "../../test/support/engine.js";
import { shellyard } from "../contenders/shellyard.js";
import { calm, inTurns, timed } from "../measure.js";
import { availableBytes, MB, residentBytes } from "../processes.js";
import type { Server } from "../server.js";
import { type Bench, echoHi, warmServer } from "./scenario.js";

async function park(server: Server, id: string): Promise<void> {
  assert.ok((await server.call("POST", `/containers/${id}/park`)).body.parked_until, "parked");
}

async function createParked(server: Server) {
  const sandbox = await shellyard(server).create();
  await sandbox.run("echo kept > note");
  await park(server, sandbox.id);
  return sandbox;
}

export async function parking({ report, scratchDir, scaled }: Bench): Promise<void> {
  await using server = await warmServer({ scratchDir, scaled }, { pool_size: 0 });
  const sleeper = await createParked(server);
  const samples = await inTurns(scaled(20), {
    async wake() {
      const ms = await timed(async () => assert.equal(await sleeper.run("cat note"), "kept\n"));
      await park(server, sleeper.id);
      return ms;
    },
    async cold() {
      const startedAt = performance.now();
      const sandbox = await shellyard(server).create();
      await echoHi(sandbox);
      const ms = performance.now() - startedAt;
      await sandbox.remove();
      return ms;
    },
  });
  report.ratio("Wake to first output, against a create with no pool", samples.wake, samples.cold, 1);

  const count = scaled(200);
  // The heaps of the server and the engine grow with this work even when nothing is kept, so it is done once beforehand.
  for (let made = 0; made < count; made++) await (await createParked(server)).remove();
  await calm();
  const [freeBefore, residentBefore] = [availableBytes(), residentBytes(server.pid)];
  for (let made = 0; made < count; made++) await createParked(server);
  await calm();
  const [taken, grown] = [freeBefore - availableBytes(), residentBytes(server.pid) - residentBefore];

  const states = (await sandboxesOf(server.dataDir)).map(({ State }) => State);
  assert.deepEqual(states, Array(count + 1).fill("exited"));
  report.value(`${count} parked sessions: all that the machine gave up for each`, taken / count / MB, "MB", 1);
  report.value("The growth of the server's resident memory for each", grown / count / MB, "MB", 0.1);
}
