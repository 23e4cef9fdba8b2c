import { errors } from "../../protocol/errors.js";
import type { Item } from "../../protocol/responses/items.js";
import { type CreateResponseRequest, isRunning } from "../../protocol/responses/responses.js";
import type { Spans } from "../../store/history-store.js";
import type { Store } from "../../store/store.js";

/** What a later turn needs of a conversation, up to the end of some response. */
export interface Past {
  items: Item[];
  containerId: string | null;
  /** Whether items were left out because no prompt could hold them. */
  hasGaps: boolean;
}

/** What a request continues: stored items, or those that a WebSocket connection remembers. */
export type Origin = StoredOrigin | { remembered: Past };
type StoredOrigin = { spans: Spans; containerId: string | null };

export const conversationIdOf = ({ conversation }: CreateResponseRequest): string | undefined =>
  typeof conversation === "string" ? conversation : conversation?.id;

export async function findOrigin(store: Store, tenant: string, request: CreateResponseRequest): Promise<StoredOrigin> {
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
  if (isRunning(previous.response)) {
    throw errors.invalid(
      "previous_response_id",
      `The response '${previousId}' is still running. Wait for it, or cancel it.`,
    );
  }
  return { spans: await store.history.spansThrough(previousId), containerId: previous.containerId };
}
