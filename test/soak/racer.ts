import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { AUTO_SHELL } from "../support/api.js";

const HANG_MS = 120_000;
const PAUSE_MS = 1000;
/** The requests of a round are spread over about the time that parking or waking takes. */
const SPREAD_MS = 600;
const DELETE_EVERY = 5;

/** A session whose commands race with parking, waking and deleting. Until it is deleted, it must keep all that it wrote. */
export class Racer {
  private containerId;
  private acknowledged = [];
  private commands = 0;
  private readonly delays;
  private readonly key;

  constructor(
    index,
    private readonly chaos,
    private readonly tally,
    private readonly counts,
  ) {
    this.key = `racer-${index}`;
    this.delays = fc.sample(fc.noBias(fc.nat(SPREAD_MS)), { seed: chaos.seed + index, numRuns: 1000 });
  }

  async raceUntil(signal) {
    for (let round = 1; !signal.aborted; round++) {
      const { server } = this.chaos;
      await this.race(round % DELETE_EVERY === 0).catch((error) => server.wasKilled || this.fault("wrong", error));
      await sleep(PAUSE_MS);
    }
    await this.deleteAll();
  }

  private async race(deletes) {
    const { client } = this.chaos.server;
    this.containerId ??= (await this.respond("touch ran")).output[0].environment.container_id;
    const id = this.containerId;
    const moves = [() => this.write(id, "exec"), () => this.write(id, "key"), () => this.park(id), () => this.park(id)];
    if (deletes) {
      this.containerId = undefined;
      moves.push(() => client.containers.delete(id).then(() => this.counts.racedDeletes++));
    }
    const outcomes = await Promise.allSettled(moves.map((move) => this.afterDelay(move)));
    const acknowledged = this.acknowledged;
    if (deletes) this.acknowledged = [];
    const failure = outcomes.find(({ reason }) => reason && !(deletes && reason.status === 404));
    if (failure) throw failure.reason;

    if (deletes) await this.expectGone(id);
    else await this.audit(id, acknowledged);
  }

  private afterDelay(move) {
    this.delays.push(this.delays.shift());
    return sleep(this.delays[0]).then(move);
  }

  private respond(input) {
    const options = { headers: { "x-shellyard-session": this.key }, timeout: HANG_MS };
    return this.chaos.server.client.responses.create({ model: "literal", input, tools: [AUTO_SHELL] }, options);
  }

  private async write(id, via) {
    const number = this.commands++;
    const command = `echo ${number} >> ran`;
    if (via === "exec") await this.chaos.server.run(id, command);
    else {
      const { container_id } = (await this.respond(command)).output[0].environment;
      // Only a deletion frees the key.
      if (container_id !== id && this.containerId) throw new Error(`The key led to ${container_id}, and not to ${id}.`);
    }
    this.acknowledged.push(number);
    this.counts.racedCommands++;
  }

  private async park(id) {
    try {
      await this.chaos.server.client.post(`/containers/${id}/park`, { timeout: HANG_MS });
      this.counts.parkings++;
    } catch (error) {
      if (error.code !== "container_in_use") throw error;
    }
  }

  private async audit(id, acknowledged) {
    const ran = (await this.chaos.server.run(id, "cat ran")).stdout.split("\n").filter(Boolean).map(Number);
    if (new Set(ran).size < ran.length) this.fault("ranTwice", ran);
    for (const number of acknowledged) if (!ran.includes(number)) this.fault("lost", number);
    // The next round then races with the wake.
    if (ran.length % 3 > 0) await this.park(id);
  }

  private async expectGone(id) {
    const { status } = await this.chaos.server.send("GET", `/containers/${id}`);
    if (status !== 404) throw new Error(`The deleted container ${id} answered ${status}.`);
  }

  private async deleteAll() {
    const { client } = this.chaos.server;
    for (const { id } of (await client.containers.list({ session: this.key })).data) await client.containers.delete(id);
  }

  private fault(kind, detail) {
    this.tally[kind]++;
    console.error(kind, this.key, detail);
  }
}
