import type { Caller } from "../access/caller.js";
import { OwnedByPeerError } from "../peers/servers.js";
import { errors } from "../protocol/errors.js";
import type { RunningResponse, StoredResponse } from "../store/response-store.js";
import type { Store } from "../store/store.js";
import type { ApprovalRow } from "../store/tables.js";
import { Mutex } from "../util/mutex.js";
import type { ActiveResponses } from "./active.js";
import type { ResponseDeps } from "./deps.js";
import { ending, numbered } from "./output/response-events.js";
import { cutShort, setEnding } from "./output/response-object.js";
import { Run } from "./run.js";
import type { Resumption } from "./tools/hosted-calls.js";

/**
 * Clients may have seen events that were never stored. New events are numbered far beyond those, so that no client
 * skips them.
 */
const SEQUENCE_GAP = 1_000_000;

type FindCaller = (keyId: string) => Promise<Caller | undefined>;

/**
 * Deals with the responses of servers that have died. One that was waiting for an operator goes on waiting. Any other
 * ends as failed: its finished steps stay, and nothing runs again.
 */
export class Recovery {
  /** Responses that were claimed but not ended because of a failure. The next run tries them again. */
  private readonly unfinished = new Set<string>();
  private readonly mutex = new Mutex();

  constructor(
    private readonly deps: ResponseDeps,
    private readonly active: ActiveResponses,
    private readonly findCaller: FindCaller,
  ) {}

  /** Each call looks at the store anew, after any earlier call has finished. */
  run(): Promise<void> {
    return this.mutex.run(() => this.recoverAll());
  }

  /** Resolves once the response has ended or runs here, and throws `OwnedByPeerError` if it runs on another server. */
  async locate(tenant: string, id: string): Promise<void> {
    const { store, servers, containers } = this.deps;
    if (!servers.hasPeers || this.active.find(id)) return;
    const before = await store.responses.findRunning(tenant, id);
    if (!before) return;
    await servers.assertNotOwnedByPeer(before.owner);
    if (servers.isStopping) throw errors.stopping();
    await this.run();

    const after = await store.responses.findRunning(tenant, id);
    if (!after || after.owner === servers.ownId) return;
    await servers.assertNotOwnedByPeer(after.owner);
    // Recovery left the response to the peer that owns its container.
    if (after.container_id) await containers.owned.locate(tenant, after.container_id);
  }

  private async recoverAll(): Promise<void> {
    const { store, servers, approvals } = this.deps;
    const running = await store.responses.running();
    const halfDone = running.filter(({ id, owner }) => owner === servers.ownId && this.unfinished.has(id));
    for (const row of [...halfDone, ...(await servers.orphans(running))]) {
      this.unfinished.add(row.id);
      await this.recover(row);
      this.unfinished.delete(row.id);
    }

    for (const approval of await servers.orphans(await store.approvals.awaited())) {
      const { resumption, response_id, tenant } = approval;
      // Without a response, it waits for its `exec` to be sent again.
      const isAwaited = resumption && (!response_id || (await store.responses.findRunning(tenant, response_id)));
      if (!isAwaited) await approvals.cancel(approval.id);
    }
  }

  private async recover(row: RunningResponse): Promise<void> {
    const { store, containers, log } = this.deps;
    const approval = (await store.approvals.awaited()).find(
      (asked) => asked.resumption && asked.response_id === row.id,
    );
    try {
      if (approval && row.container_id) await containers.owned.locate(row.tenant, row.container_id);
    } catch (error) {
      // The response can resume only where its container is, and that peer's own sweep will find it.
      if (error instanceof OwnedByPeerError) return;
      throw error;
    }

    const stored = await store.responses.claim(row);
    if (!stored) return;
    const sequence = (await store.events.lastSequenceNumber(row.id)) + SEQUENCE_GAP;
    try {
      if (approval && (await this.resume({ ...stored, approval, sequence }))) return;
    } catch (err) {
      log.warn({ err, response: row.id }, "a response could not be resumed");
    }
    await fail(store, stored, sequence);
  }

  private async resume({
    response,
    containerId,
    approval,
    sequence,
  }: StoredResponse & { approval: ApprovalRow; sequence: number }): Promise<boolean> {
    const { keyId, request }: Resumption = JSON.parse(approval.resumption ?? "");
    const caller = await this.findCaller(keyId);
    if (!caller) return false;
    const origin = { spans: await this.deps.store.history.spansThrough(response.id), containerId };
    const options = { id: response.id, origin, resume: { response, approval, sequence } };
    await this.active.launch(new Run(this.deps, caller, request, options));
    return true;
  }
}

async function fail({ responses }: Store, { tenant, response }: StoredResponse, sequence: number): Promise<void> {
  const last = cutShort(response.output);
  if (last) {
    response.output.splice(-1, 1, last);
    await responses.putOutput(tenant, response.id, response.output.length - 1, [last]);
    await responses.deleteCommandOutputs(response.id);
  }
  setEnding(response, errors.cutOff());
  await responses.finish(tenant, response, response.background ? numbered(ending(response), sequence) : [], []);
}
