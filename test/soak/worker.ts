import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { exited } from "../support/api.js";

const HANG_MS = 120_000;

/** A command that notes each run of itself, and the only result that it can truly have. */
function selfChecking(number) {
  const sum = createHash("md5").update(`${number}\n`).digest("hex");
  return {
    command: `echo ${number} >> ran; echo ${number} | md5sum; sleep 0.0${number % 10}; echo e${number} >&2; (exit ${number % 7})`,
    expected: { stdout: `${sum}  -\n`, stderr: `e${number}\n`, outcome: exited(number % 7) },
  };
}

/** One session. Most of its commands go through exec and every fifth through a response, each with an Idempotency-Key. */
export class Worker {
  containerId;
  private readonly acknowledged = [];
  private readonly responses = [];
  private unknowns = 0;

  constructor(
    private readonly index,
    private readonly chaos,
    private readonly tally,
  ) {}

  async open() {
    this.containerId = await this.chaos.server.create({ shell_mode: this.index % 2 ? "persistent" : "stateless" });
  }

  async runCommand(number) {
    const { command, expected } = selfChecking(number);
    const result = await (number % 5 ? this.viaExec(command, number) : this.viaResponse(command, number));
    if (!result) return;

    const { stdout, stderr, outcome } = result;
    const hits = this.chaos.hits.get(this.containerId) ?? 0;
    const ownStderr = hits > 0 ? stderr.replace(/\[shellyard\] The sandbox had restarted.*\n$/, "") : stderr;
    if (isDeepStrictEqual({ stdout, stderr: ownStderr, outcome }, expected)) {
      this.tally.right++;
      this.acknowledged.push(number);
    } else if (outcome.exit_code === -1 && /result is unknown/.test(stderr) && ++this.unknowns <= hits)
      this.tally.unknown++;
    else this.fault("wrong", { number, result });
  }

  async auditAndClose() {
    const { run, send, client } = this.chaos.server;
    const ran = (await run(this.containerId, "cat ran", { max_output_length: 1e7 })).stdout
      .split("\n")
      .filter(Boolean)
      .map(Number);
    const distinct = new Set(ran);
    if (distinct.size < ran.length)
      this.fault(
        "ranTwice",
        ran.filter((number, index) => ran.indexOf(number) < index),
      );
    for (const number of this.acknowledged) if (!distinct.has(number)) this.fault("lost", { number });
    for (const response of this.responses) {
      if (!isDeepStrictEqual(await (await send("GET", `/responses/${response.id}`)).json(), response))
        this.fault("lost", response.id);
    }
    await client.containers.delete(this.containerId);
  }

  private async viaExec(command, number) {
    const answer = await this.post(`/containers/${this.containerId}/exec`, { commands: [command] }, number);
    return answer?.error ? this.fault("wrong", answer) : answer?.output[0];
  }

  private async viaResponse(input, number) {
    const tools = [{ type: "shell", environment: { type: "container_reference", container_id: this.containerId } }];
    const answer = await this.post("/responses", { model: number % 10 ? "literal" : "good", input, tools }, number);
    if (answer?.status === "completed") {
      this.responses.push(answer);
      return answer.output[1].output[0];
    }
    if (["server_restarted", "outcome_unknown"].includes(answer?.error?.code)) this.tally.cutOffResponses++;
    else if (answer) this.fault("wrong", answer);
    return undefined;
  }

  /** Tries again only while the server cannot be reached. */
  private async post(path, body, number) {
    const init = { headers: { "idempotency-key": `command-${number}` }, signal: AbortSignal.timeout(HANG_MS) };
    while (!init.signal.aborted) {
      try {
        return await (await this.chaos.server.send("POST", path, body, init)).json();
      } catch {
        this.tally.retries++;
        await sleep(250);
      }
    }
    return this.fault("hung", { number });
  }

  private fault(kind, detail) {
    this.tally[kind]++;
    console.error(kind, JSON.stringify(detail));
  }
}
