import type { Message } from "../../models/model.js";
import { errors } from "../../protocol/errors.js";
import type { Item } from "../../protocol/items.js";
import type { CreateResponseRequest } from "../../protocol/responses.js";
import type { Store } from "../../store/store.js";
import type { HandleRow } from "../../store/tables.js";
import { openCompaction } from "./compaction-item.js";
import { resolveInput, withoutKnown } from "./resolve-items.js";

/** A conversation up to the end of some response. */
export interface Past {
  items: Item[];
  containerId: string | null;
}

export interface History extends Past {
  /** The end of `items`: what this request brought. */
  input: Item[];
  /** What the last compaction item holds. The model is given that, then `recent`, the items after it. */
  compacted: Message[];
  recent: Item[];
  handles: Map<string, HandleRow>;
}

export const conversationIdOf = ({ conversation }: CreateResponseRequest): string | undefined =>
  typeof conversation === "string" ? conversation : conversation?.id;

export const handleIdOf = (item: Item): string =>
  "call_id" in item ? item.call_id : item.type === "mcp_approval_response" ? item.approval_request_id : item.id;

export const isFromModel = (item: Item): boolean =>
  item.type === "message" ? item.role === "assistant" : item.type.endsWith("_call");

/** Gathers all that a request continues, and finds the container that it last used. */
export async function loadHistory(
  store: Store,
  tenant: string,
  request: CreateResponseRequest,
  remembered?: Past,
): Promise<History> {
  const past = remembered ?? (await loadPast(store, tenant, request));
  const input = withoutKnown(past.items, await resolveInput(store.items, tenant, request.input ?? []));
  const items = [...past.items, ...input];
  if (items.length === 0 && !request.instructions) {
    throw errors.invalid(
      "input",
      "One of 'input', 'previous_response_id' and 'conversation' must give the model something to answer.",
    );
  }

  const cut = items.findLastIndex(({ type }) => type === "compaction");
  const sealed = items[cut]?.type === "compaction" ? openCompaction(store.secret, tenant, items[cut]) : undefined;
  // Instructions that a client puts before a compaction item replace those that were sealed in it.
  const instructions = items
    .slice(0, Math.max(0, cut))
    .filter((item) => item.type === "message" && ["system", "developer"].includes(item.role));
  const compacted = sealed?.messages.filter(({ role }) => role !== "system" || instructions.length === 0) ?? [];
  const recent = [...instructions, ...items.slice(cut + 1)];

  const handles = await store.items.findHandles(tenant, [...new Set(recent.map(handleIdOf))]);
  const containerOf = (item: Item): string | null | undefined =>
    handles.get(handleIdOf(item))?.container_id ??
    (item.type === "shell_call"
      ? item.environment?.container_id
      : item.type === "code_interpreter_call"
        ? item.container_id
        : null);
  const containerId = past.containerId ?? recent.map(containerOf).findLast(Boolean) ?? sealed?.containerId ?? null;
  return { items, input, compacted, recent, handles, containerId };
}

async function loadPast(store: Store, tenant: string, request: CreateResponseRequest): Promise<Past> {
  const conversationId = conversationIdOf(request);
  const previousId = request.previous_response_id;
  if (conversationId && previousId) {
    throw errors.invalid("conversation", "Send only one of 'conversation' and 'previous_response_id'.");
  }
  if (conversationId) {
    if (!(await store.conversations.find(tenant, conversationId)))
      throw errors.notFound("Conversation", conversationId);
    return { items: await store.conversations.items(conversationId), containerId: null };
  }
  if (!previousId) return { items: [], containerId: null };

  const previous = await store.responses.find(tenant, previousId);
  if (!previous) throw errors.previousResponseNotFound(previousId);
  if (["queued", "in_progress"].includes(previous.response.status)) {
    throw errors.invalid(
      "previous_response_id",
      `The response '${previousId}' is still running. Wait for it, or cancel it.`,
    );
  }
  return { items: await itemsThrough(store, previousId), containerId: previous.containerId };
}

/** All items up to the end of a stored response, with those of the conversation in which its chain began. */
export async function itemsThrough(store: Store, responseId: string): Promise<Item[]> {
  const { items, first } = await store.responses.chain(responseId);
  if (!first.conversation) return items;
  const conversation = await store.conversations.items(first.conversation.id);
  const ids = new Set(items.map(({ id }) => id));
  const overlap = conversation.findIndex(({ id }) => ids.has(id));
  return [...(overlap < 0 ? conversation : conversation.slice(0, overlap)), ...items];
}
