import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Contender, Sandbox } from "../contenders/contender.js";
import { shellyard } from "../contenders/shellyard.js";
import { inTurns, timed } from "../measure.js";
import { startServer } from "../server.js";
import { type Bench, echoHi, warmServer } from "./scenario.js";

const BURST_POOL = 8;

/** The time until `count` new sandboxes have all answered. `hits` is how many of them must have been warm. */
async function createAll({ create }: Contender, count: number, hits = 0): Promise<number> {
  const made: (Sandbox & { wasWarm?: boolean })[] = [];
  const createOne = async () => {
    const sandbox = await create();
    made.push(sandbox);
    await echoHi(sandbox);
  };
  const ms = await timed(() => Promise.all(Array.from({ length: count }, createOne)));
  assert.equal(made.filter(({ wasWarm }) => wasWarm).length, hits, "pool hits");
  await Promise.all(made.map((sandbox) => sandbox.remove()));
  return ms;
}

const peersCreating = (peers: Contender[], count: number) =>
  Object.fromEntries(peers.map((peer) => [peer.name, () => createAll(peer, count)]));

export async function creation({ peers, report, scratchDir, scaled }: Bench): Promise<void> {
  await using pooled = await warmServer({ scratchDir, scaled });
  await using empty = await startServer(scratchDir, { pool_size: 0 });
  await using fresh = await startServer(scratchDir);
  const samples = await inTurns(scaled(20), {
    ...peersCreating(peers, 1),
    fresh: () => createAll(shellyard(fresh), 1, 1),
    hit: () => createAll(shellyard(pooled), 1, 1),
    resized: () => createAll(shellyard(pooled, { memory_limit: "2g" }), 1, 1),
    miss: () => createAll(shellyard(empty), 1),
  });
  report.compare("Create to first output, pool hit", samples.hit, samples, 20);
  report.compare("The same, on a new server", samples.fresh, samples, 20);
  report.compare("A pool hit that asks for other limits", samples.resized, samples);
  report.compare("A pool miss", samples.miss, samples, 0.8);
}

export async function burst({ peers, report, scratchDir, scaled }: Bench): Promise<void> {
  const count = Math.max(BURST_POOL, scaled(50));
  // Each round must begin with the same pool, so this one may not grow.
  await using server = await startServer(scratchDir, { pool_size: BURST_POOL, max_pool_size: BURST_POOL });
  await sleep(1000);
  const turns = { ...peersCreating(peers, count), own: () => createAll(shellyard(server), count, BURST_POOL) };
  const samples = await inTurns(scaled(3), turns, { warmUp: false });
  report.compare(`${count} creates at once, pool of ${BURST_POOL}`, samples.own, samples, 1);
}
