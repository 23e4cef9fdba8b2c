import type { Message } from "../../models/model.js";
import { errors } from "../../protocol/errors.js";
import { newId } from "../../protocol/ids.js";
import type { ItemOf } from "../../protocol/responses/items.js";
import { seal, unseal } from "../../util/seal.js";

/** What a `compaction` item holds, in place of all that came before it. */
export interface Compacted {
  tenant: string;
  containerId: string | null;
  messages: Message[];
}

export const compactionItem = (secret: string, compacted: Compacted): ItemOf<"compaction"> => ({
  id: newId("compaction"),
  type: "compaction",
  encrypted_content: seal(secret, compacted),
});

export function openCompaction(secret: string, tenant: string, item: ItemOf<"compaction">): Compacted {
  const compacted = unseal<Partial<Compacted>>(secret, item.encrypted_content);
  if (compacted?.tenant === tenant) return compacted as Compacted;
  throw errors.invalid(
    "input",
    "A compaction item was altered, or was not made by this Shellyard for this key's tenant. Send the items that it replaced.",
  );
}
