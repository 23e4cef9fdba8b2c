import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { asRoot, SUPERVISOR_PID, sandboxesOf, sandboxOf } from "../support/engine.js";
import { CAPPED_HEAP, spawnServer } from "../support/server-process.js";

/** Owns the server under test, and kills things. */
export class Chaos {
  server;
  settled = Promise.resolve();
  readonly dataDir = mkdtempSync(join(tmpdir(), "shellyard-soak-"));
  readonly kills = { serverKills: 0, supervisorKills: 0, containerKills: 0 };
  /** How often each container was hit. Only a hit excuses an unknown result, and only one for each. */
  readonly hits = new Map();
  /** For a silent model and for a stalled client. */
  readonly timeoutMs = 10_000;
  peakMemoryMb = 0;
  seed;
  private dice;
  private flags;

  static async start(seed, upstreamUrl) {
    const chaos = new Chaos();
    chaos.seed = seed;
    chaos.dice = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 10_000 });
    chaos.flags =
      `--pool-size 2 --log-level error --context-window 128000 --upstream-url ${upstreamUrl} --upstream-retries 0
      --upstream-timeout-ms ${chaos.timeoutMs} --client-timeout-ms ${chaos.timeoutMs}`.split(/\s+/);
    chaos.server = await spawnServer(chaos.dataDir, chaos.flags, CAPPED_HEAP);
    return chaos;
  }

  strike(workers) {
    this.settled = this.settled.then(async () => {
      const kind = Object.keys(this.kills)[this.dice.pop() % 3];
      this.kills[kind]++;
      if (kind === "serverKills") {
        this.server.wasKilled = true;
        await this.stopServer("SIGKILL");
        this.server = await spawnServer(this.dataDir, this.flags, CAPPED_HEAP);
        return;
      }
      const { containerId } = workers[this.dice.pop() % workers.length];
      this.hits.set(containerId, (this.hits.get(containerId) ?? 0) + 1);
      const sandbox = sandboxOf(this.dataDir, containerId);
      await (kind === "containerKills" ? sandbox.kill() : asRoot(sandbox, `kill -9 ${SUPERVISOR_PID}`)).catch(
        (error) => {
          // It is still down from the last time.
          if (error.statusCode !== 409) throw error;
        },
      );
    });
  }

  async stopAndCount() {
    await this.stopServer("SIGTERM");
    return (await sandboxesOf(this.dataDir)).length;
  }

  /** Throws if the server has died by itself. */
  private async stopServer(signal) {
    this.peakMemoryMb = Math.round(Math.max(this.peakMemoryMb, this.server.peakMemoryMb()));
    await this.server.stop(signal);
  }
}
