import { setImmediate as nextTurn } from "node:timers/promises";
import type { Item } from "../../protocol/responses/items.js";
import type { Spans } from "../../store/history-store.js";
import type { Store } from "../../store/store.js";
import type { HandleRow } from "../../store/tables.js";
import { handleIdOf, isFromModel } from "./item-kinds.js";

/** Returns the container that the newest of these items leads to. `handles` has those of their calls. */
export async function findLastContainer(
  store: Store,
  tenant: string,
  items: Item[],
  handles: Map<string, HandleRow>,
): Promise<string | undefined> {
  const containerOf = (item: Item): string | null | undefined =>
    handles.get(handleIdOf(item))?.container_id ??
    (item.type === "shell_call"
      ? item.environment?.container_id
      : item.type === "code_interpreter_call"
        ? item.container_id
        : null);
  const last = items.findLastIndex(containerOf);
  const laterIds = items
    .slice(last + 1)
    .flatMap((item) => (item.type === "message" && isFromModel(item) ? item.id : []));
  const later = await store.items.findHandles(tenant, laterIds);
  return (
    laterIds.map((id) => later.get(id)?.container_id).findLast(Boolean) ??
    (items[last] && containerOf(items[last])) ??
    undefined
  );
}

/** Looks through a whole stored history, for a container that was last used in a part too old for the prompt. */
export async function searchLastContainer(store: Store, tenant: string, spans: Spans): Promise<string | undefined> {
  for await (const heads of store.history.heads(spans, "desc")) {
    const items: Item[] = [];
    for (const head of heads.toReversed()) {
      const item = await store.history.loadBriefly(head);
      if (item && isFromModel(item)) items.push(item);
    }
    const found = await findLastContainer(
      store,
      tenant,
      items,
      await store.items.findHandles(tenant, items.map(handleIdOf)),
    );
    if (found) return found;
    await nextTurn();
  }
  return undefined;
}
