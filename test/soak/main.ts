// Many sessions run self-checking commands while the server, supervisors and containers are killed at random,
// while a few more race with parking, waking and deleting,
// and while another tenant brings bad upstreams, huge bodies, stalled clients and dropped requests.

import { rmSync } from "node:fs";
import { parseArgs } from "node:util";
import { removeSandboxes } from "../support/engine.js";
import { startScriptedUpstream } from "../support/scripted-upstream.js";
import { Chaos } from "./chaos.js";
import { Racer } from "./racer.js";
import { MODELS, Troublemaker } from "./troublemaker.js";
import { Worker } from "./worker.js";

const { values } = parseArgs({
  options: {
    sessions: { type: "string", default: "50" },
    commands: { type: "string", default: "10000" },
    kills: { type: "string", default: "20" },
    seed: { type: "string", default: "1" },
  },
});
const [sessions, commands, kills, seed] = [values.sessions, values.commands, values.kills, values.seed].map(Number);

/** The resident memory of a server whose heap is capped at 1 GB. */
const MAX_MEMORY_MB = 2048;
const RACERS = 4;

const tally = {
  right: 0,
  unknown: 0,
  cutOffResponses: 0,
  retries: 0,
  wrong: 0,
  hung: 0,
  ranTwice: 0,
  lost: 0,
  leftOnEngine: 0,
  abandoned: 0,
};
const races = { racedCommands: 0, parkings: 0, racedDeletes: 0 };
const startedAt = Date.now();
const upstream = await startScriptedUpstream();
upstream.respondWith((body) => {
  upstream.requests.length = 0;
  return MODELS[body.model](body);
});
const chaos = await Chaos.start(seed, upstream.url);
const troublemaker = new Troublemaker(chaos, tally);
try {
  const workers = Array.from({ length: sessions }, (_, index) => new Worker(index, chaos, tally));
  await Promise.all(workers.map((worker) => worker.open()));

  await troublemaker.start();

  const done = new AbortController();
  const racing = Array.from({ length: RACERS }, (_, index) =>
    new Racer(index, chaos, tally, races).raceUntil(done.signal),
  );

  let issued = 0;
  await Promise.all(
    workers.map(async (worker) => {
      while (issued < commands) {
        const number = issued++;
        const killIsDue =
          Math.floor(((number + 1) * (kills + 1)) / commands) > Math.floor((number * (kills + 1)) / commands);
        if (killIsDue && number + 1 < commands) chaos.strike(workers);
        await worker.runCommand(number);
      }
    }),
  );
  await chaos.settled;
  done.abort();
  await Promise.all(racing);
  // A server that is killed cannot remove the container of the one dropped request that it may be running.
  tally.abandoned = Math.max(0, (await troublemaker.stop()) - chaos.kills.serverKills);
  for (const worker of workers) await worker.auditAndClose();
  tally.leftOnEngine = await chaos.stopAndCount();
} finally {
  await chaos.server.stop();
  await removeSandboxes(chaos.dataDir);
  rmSync(chaos.dataDir, { recursive: true });
}

console.table({
  sessions,
  commands,
  ...chaos.kills,
  ...troublemaker.counts,
  ...races,
  ...tally,
  peakMemoryMb: chaos.peakMemoryMb,
  seconds: Math.round((Date.now() - startedAt) / 1000),
});
const faults = tally.wrong + tally.hung + tally.ranTwice + tally.lost + tally.leftOnEngine + tally.abandoned;
const hasPassed = faults === 0 && chaos.peakMemoryMb < MAX_MEMORY_MB;
console.log(hasPassed ? "The soak passed." : "The soak FAILED.");
process.exit(hasPassed ? 0 : 1);
