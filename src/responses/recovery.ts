import { errors } from "../protocol/errors.js";
import type { Caller } from "../settings/caller.js";
import type { StoredResponse } from "../store/response-store.js";
import type { Store } from "../store/store.js";
import type { ApprovalRow } from "../store/tables.js";
import type { Resumption } from "./gate.js";
import { itemsThrough } from "./history.js";
import { ending, numbered } from "./response-events.js";
import { cutShort } from "./response-object.js";
import type { Responses } from "./responses.js";
import type { ResponseServices } from "./services.js";

/** Clients may have seen events that were never stored. Numbering the next ones far beyond them lets those reach everyone. */
const SEQUENCE_GAP = 1_000_000;

type FindCaller = (keyId: string) => Promise<Caller | undefined>;

/**
 * Deals with the responses of a server that died. One that was waiting for an operator waits on. Any other ends as
 * failed: its finished steps stay, and nothing runs again.
 */
export async function recover(services: ResponseServices, responses: Responses, findCaller: FindCaller): Promise<void> {
  const { store, approvals, log } = services;
  const awaited = await store.approvals.awaited();
  const resumed = new Set<ApprovalRow>();

  for (const stored of await store.responses.abandoned(store.serverId)) {
    const approval = awaited.find(({ response_id, resumption }) => resumption && response_id === stored.response.id);
    const [newest] = await store.responses.events(stored.response.id, -1, 1, "desc");
    const sequence = (newest?.sequence_number ?? 0) + SEQUENCE_GAP;
    try {
      if (approval && (await resume(store, responses, findCaller, { ...stored, approval, sequence }))) {
        resumed.add(approval);
        continue;
      }
    } catch (err) {
      log.warn({ err, response: stored.response.id }, "a response could not be resumed");
    }
    await fail(store, stored, sequence);
  }

  for (const approval of awaited) {
    const awaitsRepeatedExec = approval.resumption && !approval.response_id;
    if (!resumed.has(approval) && !awaitsRepeatedExec) await approvals.cancel(approval.id);
  }
}

async function resume(
  store: Store,
  responses: Responses,
  findCaller: FindCaller,
  { response, containerId, approval, sequence }: StoredResponse & { approval: ApprovalRow; sequence: number },
): Promise<boolean> {
  const { keyId, request }: Resumption = JSON.parse(approval.resumption ?? "");
  const caller = await findCaller(keyId);
  if (!caller) return false;
  const remembered = { items: await itemsThrough(store, response.id), containerId };
  await responses.start(caller, request, { id: response.id, remembered, resume: { response, approval, sequence } });
  return true;
}

async function fail({ responses }: Store, { tenant, response }: StoredResponse, sequence: number): Promise<void> {
  const last = cutShort(response.output);
  if (last) {
    response.output.splice(-1, 1, last);
    await responses.putOutput(tenant, response.id, response.output.length - 1, [last]);
  }
  const { code, message } = errors.cutOff();
  Object.assign(response, { status: "failed", error: { code, message } });
  await responses.finish(tenant, response, response.background ? numbered(ending(response), sequence) : [], []);
}
