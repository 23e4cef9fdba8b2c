import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { asRoot, SUPERVISOR_PID, sandboxesOf, sandboxOf } from "../support/engine.js";
import { spawnServer } from "../support/server-process.js";

const FLAGS = ["--pool-size", "2", "--log-level", "error"];

/** Owns the server under test, and kills things. */
export class Chaos {
  server;
  settled = Promise.resolve();
  readonly dataDir = mkdtempSync(join(tmpdir(), "shellyard-soak-"));
  readonly kills = { serverKills: 0, supervisorKills: 0, containerKills: 0 };
  /** How often each container was hit. Only a hit excuses an unknown result, and only one for each. */
  readonly hits = new Map();
  private dice;

  static async start(seed) {
    const chaos = new Chaos();
    chaos.dice = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 10_000 });
    chaos.server = await spawnServer(chaos.dataDir, FLAGS);
    return chaos;
  }

  strike(workers) {
    this.settled = this.settled.then(async () => {
      const kind = Object.keys(this.kills)[this.dice.pop() % 3];
      this.kills[kind]++;
      if (kind === "serverKills") {
        await this.server.stop("SIGKILL");
        this.server = await spawnServer(this.dataDir, FLAGS);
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
    await this.server.stop();
    return (await sandboxesOf(this.dataDir)).length;
  }
}
