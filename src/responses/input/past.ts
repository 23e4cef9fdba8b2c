import { setImmediate as nextTurn } from "node:timers/promises";
import { errors } from "../../protocol/errors.js";
import type { Item } from "../../protocol/items.js";
import type { CreateResponseRequest } from "../../protocol/responses.js";
import { type HistoryStore, type ItemHead, type Spans, spansBeyond } from "../../store/history-store.js";
import type { Store } from "../../store/store.js";
import { type HistoryLimits, HistorySelection } from "./history-selection.js";

/** What a later turn needs of a conversation, up to the end of some response. */
export interface Past {
  items: Item[];
  containerId: string | null;
  /** Whether items were left out because no prompt could hold them. */
  hasGaps: boolean;
}

/** What a request continues: stored items, or those that a WebSocket connection remembers. */
export type Origin = { spans: Spans; containerId: string | null } | { remembered: Past };

export const conversationIdOf = ({ conversation }: CreateResponseRequest): string | undefined =>
  typeof conversation === "string" ? conversation : conversation?.id;

export async function findOrigin(store: Store, tenant: string, request: CreateResponseRequest): Promise<Origin> {
  const conversationId = conversationIdOf(request);
  const previousId = request.previous_response_id;
  if (conversationId && previousId) {
    throw errors.invalid("conversation", "Send only one of 'conversation' and 'previous_response_id'.");
  }
  if (conversationId) {
    if (!(await store.conversations.find(tenant, conversationId)))
      throw errors.notFound("Conversation", conversationId);
    return { spans: [{ parentId: conversationId }], containerId: null };
  }
  if (!previousId) return { spans: [], containerId: null };

  const previous = await store.responses.find(tenant, previousId);
  if (!previous) throw errors.previousResponseNotFound(previousId);
  if (["queued", "in_progress"].includes(previous.response.status)) {
    throw errors.invalid(
      "previous_response_id",
      `The response '${previousId}' is still running. Wait for it, or cancel it.`,
    );
  }
  return { spans: await store.history.spansThrough(previousId), containerId: previous.containerId };
}

/** Reads as much of a history as a prompt could need, so that a turn's cost does not grow with the session. */
export async function readPast(history: HistoryStore, origin: Origin, limits: HistoryLimits): Promise<Past> {
  const selection = new HistorySelection(limits);
  if ("remembered" in origin) {
    const { items, containerId, hasGaps } = origin.remembered;
    for (const item of items.toReversed())
      await selection.offer({ bytes: JSON.stringify(item).length, digest: undefined, load: () => item });
    return { items: selection.items, containerId, hasGaps: hasGaps || selection.hasGaps };
  }
  await offerStored(history, origin.spans, selection);
  return { items: selection.items, containerId: origin.containerId, hasGaps: selection.hasGaps };
}

async function offerStored(history: HistoryStore, spans: Spans, selection: HistorySelection): Promise<void> {
  const offer = (head: ItemHead) =>
    selection.offer({
      bytes: head.bytes,
      digest: head.digest ? JSON.parse(head.digest) : undefined,
      load: () => (head.body ? JSON.parse(head.body) : nextTurn().then(() => history.load(head))),
    });
  for await (const heads of history.heads(spans, "desc")) {
    for (const head of heads) {
      await offer(head);
      if (!selection.isFull) continue;
      for await (const pinned of history.pinned(spansBeyond(spans, head, "desc")))
        for (const older of pinned) await offer(older);
      return;
    }
    await nextTurn();
  }
}
