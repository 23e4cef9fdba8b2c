import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { AUTO_SHELL, apiAt, collect } from "../support/api.js";
import { upload } from "../support/files.js";
import { withNewKey } from "../support/keys.js";
import { chatChunk, shellStep } from "../support/scripted-upstream.js";
import { stall } from "../support/stalls.js";

const PAUSE_MS = 15_000;
const HUGE_BODY = Buffer.from(JSON.stringify({ model: "good", input: "word ".repeat(18 << 20) }));

/** What the upstream does, by the name of the model. */
export const MODELS = {
  good: ({ messages, tools }) =>
    tools && messages.at(-1).role === "user" ? shellStep(messages.at(-1).content) : { text: "done" },
  endless: () => ({ endless: { chunk: chatChunk({ content: "λ word ".repeat(10_000) }) } }),
  silent: () => ({ endless: { chunk: ": ping\n\n", everyMs: 200 } }),
  greedy: () => ({
    calls: [{ name: "shell", arguments: { commands: ["yes 'λ a line' | head -c 10000000"], max_output_length: 1e7 } }],
  }),
};

/** A tenant that keeps making every mistake at once. Each must end as the manual says. */
export class Troublemaker {
  readonly counts = { badUpstreams: 0, hugeBodies: 0, stalledClients: 0, droppedRequests: 0 };
  private readonly stopping = new AbortController();
  private loops = [];
  private key;

  constructor(
    private readonly chaos,
    private readonly tally,
  ) {}

  private get api() {
    return apiAt(this.chaos.server.baseUrl, this.key);
  }

  async start() {
    const { server, dataDir } = this.chaos;
    this.key = (await withNewKey({ ...server, dataDir }, { name: "trouble", tenant: "trouble" })).key;
    const container_id = await this.api.create();
    const file = await upload(this.api.client, "large", Buffer.alloc(30e6));
    const tools = [{ type: "shell", environment: { type: "container_reference", container_id } }];

    this.repeat("badUpstreams", () => this.expectFailure({ model: "endless" }, /max_reply_size|request_memory/));
    this.repeat("badUpstreams", () => this.expectFailure({ model: "silent" }, /upstream_timeout_ms/));
    this.repeat("badUpstreams", () =>
      this.expectFailure({ model: "greedy", tools }, /max_response_size|request_memory/),
    );
    for (let client = 0; client < 3; client++) this.repeat("hugeBodies", () => this.sendHugeBody());
    this.repeat("stalledClients", () => this.stallUpload());
    this.repeat("stalledClients", () => this.stallDownload(file));
    this.repeat("droppedRequests", () => this.dropRequest());
  }

  /** Resolves with the number of containers that dropped requests have left. */
  async stop() {
    this.stopping.abort();
    await Promise.all(this.loops);
    const { client } = this.api;
    const containers = await collect(client.containers.list());
    for (const { id } of containers) await client.containers.delete(id);
    return containers.filter(({ name }) => name === "auto").length;
  }

  private repeat(kind, makeTrouble) {
    const { signal } = this.stopping;
    const loop = async () => {
      while (!signal.aborted) {
        const { server } = this.chaos;
        await makeTrouble().then(
          () => this.counts[kind]++,
          (error) => {
            if (server.wasKilled) return;
            this.tally.wrong++;
            console.error(kind, error);
          },
        );
        await sleep(PAUSE_MS, undefined, { signal }).catch(() => {});
      }
    };
    this.loops.push(loop());
  }

  private async expectFailure(request, cause) {
    const { error } = await (await this.api.send("POST", "/responses", { input: "go", ...request })).json();
    if (!cause.test(error?.message)) throw new Error(`${request.model} ended with ${JSON.stringify(error)}`);
  }

  private async sendHugeBody() {
    const answer = await this.api.send("POST", "/responses", undefined, { body: HUGE_BODY });
    const text = await answer.text();
    if (!answer.ok && !answer.headers.has("retry-after")) throw new Error(text);
  }

  private async stallUpload() {
    const socket = await stall(this.api.baseUrl, "POST", "/responses", {
      key: this.key,
      body: " ".repeat(2e6),
      length: 9e7,
    });
    await once(socket.resume(), "close", { signal: AbortSignal.timeout(120_000) });
  }

  private async stallDownload({ id, bytes }) {
    const answer = await this.api.send("GET", `/files/${id}/content`);
    await sleep(4 * this.chaos.timeoutMs);
    const received = await answer.arrayBuffer().catch(() => undefined);
    if (received?.byteLength === bytes) throw new Error("A stalled download was not dropped.");
  }

  private async dropRequest() {
    const body = { model: "silent", input: "go", tools: [AUTO_SHELL] };
    await this.api.send("POST", "/responses", body, { signal: AbortSignal.timeout(3000) }).catch(() => {});
  }
}
