import type { Caller } from "../../access/caller.js";
import type { Reservation } from "../../access/memory-budget.js";
import { formatSize } from "../../protocol/common.js";
import { errors } from "../../protocol/errors.js";
import { newId } from "../../protocol/ids.js";
import type { InputItem, Item, ItemOf } from "../../protocol/responses/items.js";
import { hasStatus } from "../../protocol/responses/items.js";
import type { ItemStore } from "../../store/item-store.js";

/** Turns a request's input into whole items: references are looked up, and every item gets an id. */
export async function resolveInput(
  store: ItemStore,
  { tenant, settings }: Pick<Caller, "tenant" | "settings">,
  input: string | InputItem[],
  memory: Reservation,
): Promise<Item[]> {
  const given: InputItem[] = typeof input === "string" ? [{ type: "message", role: "user", content: input }] : input;
  const stored = await store.find(
    tenant,
    given.flatMap((item) =>
      item.type === "item_reference" || (item.type === "code_interpreter_call" && !item.outputs) ? item.id : [],
    ),
    async (bytes) => {
      const max = settings.max_body_size;
      if (bytes > max)
        throw errors.tooLarge("The size of the items that the input refers to", formatSize(max), "max_body_size");
      await memory.add(bytes);
    },
  );

  return given.map((item): Item => {
    if (item.type === "item_reference") return stored.get(item.id) ?? missing(item.id);
    // A client that did not ask to see the outputs cannot send them back.
    if (item.type === "code_interpreter_call") return item.outputs ? item : (stored.get(item.id) ?? item);
    if (item.type === "mcp_call") return item;
    const id = item.id ?? newId(item.type);
    if (!hasStatus(item)) return { ...item, id };
    const whole = { ...item, id, status: item.status ?? "completed" };
    return whole.type === "message" ? withParts(whole) : whole;
  });
}

function missing(id: string): never {
  const error = errors.notFound("Item", id);
  error.message += " Items are not stored when 'store' is false: send the item itself, not a reference.";
  throw error;
}

function withParts(message: ItemOf<"message">): Item {
  const { role, content: text } = message;
  if (typeof text !== "string") return message;
  return {
    ...message,
    content: [role === "assistant" ? { type: "output_text", text, annotations: [] } : { type: "input_text", text }],
  };
}

/** Code interpreter outputs are sent only to those who ask for them. */
export const present = (item: Item, include: readonly string[]): Item =>
  item.type === "code_interpreter_call" && !include.includes("code_interpreter_call.outputs")
    ? { ...item, outputs: null }
    : item;
