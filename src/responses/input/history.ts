import type { Caller } from "../../access/caller.js";
import type { Reservation } from "../../access/memory-budget.js";
import type { Message } from "../../models/model.js";
import { errors } from "../../protocol/errors.js";
import type { Item } from "../../protocol/responses/items.js";
import type { CreateResponseRequest } from "../../protocol/responses/responses.js";
import type { Store } from "../../store/store.js";
import type { HandleRow } from "../../store/tables.js";
import type { ResponseDeps } from "../deps.js";
import { mergeContainerRequests } from "../tools/container-request.js";
import { openCompaction } from "./compaction-item.js";
import type { HistoryCache } from "./history-cache.js";
import { handleIdOf, isInstruction, isResult } from "./item-kinds.js";
import { findLastContainer, searchLastContainer } from "./last-container.js";
import { findOrigin, type Origin, type Past } from "./past.js";
import { PastReader } from "./past-reader.js";
import { resolveInput } from "./resolve-items.js";

export interface History extends Past {
  /** The end of `items`: what this request brought. */
  input: Item[];
  /** What the last compaction item holds. The model is given that, then `recent`, the items after it. */
  compacted: Message[];
  recent: Item[];
  handles: Map<string, HandleRow>;
}

export interface HistoryOptions {
  memory: Reservation;
  /** Resolves with the tokens that the model can hold. It is asked only if there is a past to read. */
  findWindow(): Promise<number>;
  mayShorten: boolean;
  /** Stands in for the request's `conversation` or `previous_response_id`. */
  origin?: Origin | undefined;
}

/** Gathers what a request continues, and finds the container that it last used. */
export async function loadHistory(
  { store, historyCache }: Pick<ResponseDeps, "store" | "historyCache">,
  caller: Pick<Caller, "tenant" | "settings">,
  request: CreateResponseRequest,
  { memory, findWindow, mayShorten, origin: given }: HistoryOptions,
): Promise<History> {
  const { tenant, settings } = caller;
  const origin = given ?? (await findOrigin(store, tenant, request));
  const isEmpty = "spans" in origin && origin.spans.length === 0;
  const window = mayShorten && !isEmpty ? await findWindow() : Infinity;
  const limits = { window, maxBytes: settings.max_history_size, mayShorten };
  const past = await new PastReader(store.history, historyCache, limits, memory).read(origin);
  const input = await withoutKnown(
    store,
    origin,
    past,
    await resolveInput(store.items, caller, request.input ?? [], memory),
  );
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
  const instructions = items.slice(0, Math.max(0, cut)).filter(isInstruction);
  const hasOwnInstructions = instructions.some(({ type }) => type === "message");
  const compacted = sealed?.messages.filter(({ role }) => role !== "system" || !hasOwnInstructions) ?? [];
  const recent = [...instructions, ...items.slice(cut + 1)];

  const handles = await findCallHandles(store, historyCache, tenant, recent);
  const needsSearch = past.hasGaps && "spans" in origin && mergeContainerRequests(request.tools ?? []);
  const containerId =
    past.containerId ??
    (await findLastContainer(store, tenant, recent, handles)) ??
    (needsSearch ? await searchLastContainer(store, tenant, origin.spans) : undefined) ??
    sealed?.containerId ??
    null;
  return { items, input, compacted, recent, handles, containerId, hasGaps: past.hasGaps };
}

/** A call's handle holds provider state. A message's only leads to the container, and is looked up only for that. */
async function findCallHandles(
  store: Store,
  cache: HistoryCache,
  tenant: string,
  items: Item[],
): Promise<History["handles"]> {
  const calls = items.filter((item) => item.type !== "message" && item.type !== "reasoning" && !isResult(item));
  const handles = await store.items.findHandles(
    tenant,
    calls.filter((item) => !cache.handles.has(item)).map(handleIdOf),
  );
  for (const item of calls) {
    const handle = cache.handles.get(item) ?? handles.get(handleIdOf(item));
    if (!handle) continue;
    handles.set(handle.id, handle);
    cache.handles.set(item, handle);
  }
  return handles;
}

/** Some clients send again what the server already holds. A call's result is known by the call, as its id may be new. */
async function withoutKnown(store: Store, origin: Origin, past: Past, input: Item[]): Promise<Item[]> {
  const keyOf = (item: Item): string => (isResult(item) ? `result of ${item.call_id}` : item.id);
  const known = new Set(past.items.map(keyOf));
  const unseen = input.filter((item) => !known.has(keyOf(item)));
  if (!("spans" in origin) || origin.spans.length === 0) return unseen;

  // The store may hold items that were too old to be read.
  const stored = await store.history.firstPlaces(
    origin.spans,
    unseen.map(({ id }) => id),
  );
  const storedCalls = new Set(unseen.flatMap((item) => ("call_id" in item && stored.has(item.id) ? item.call_id : [])));
  return unseen.filter((item) => !stored.has(item.id) && !(isResult(item) && storedCalls.has(item.call_id)));
}
