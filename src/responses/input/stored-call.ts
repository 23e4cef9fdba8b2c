import { deflateRawSync, inflateRawSync } from "node:zlib";
import type { ProviderState, ToolCall } from "../../models/model.js";
import { seal, unseal } from "../../util/seal.js";
import type { CallItem } from "./item-kinds.js";
import { toCall } from "./item-to-call.js";

/** Every handle of a history is read for a prompt, so a handle must stay small. */
const MAX_SPELLING_BYTES = 2048;
const MAX_ARGUMENTS_LENGTH = 64 << 10;

/** What a call's handle holds, beyond what its item shows. */
export type StoredCall = Partial<ProviderState> & {
  /**
   * The arguments as the model wrote them, since a server's prompt cache misses on a changed space. They are compressed
   * against the item's own, and sealed with those too, so that a handle tells nothing to whoever lacks the item.
   */
  spelling?: string;
};

export function packCall(secret: string, call: ToolCall, item: CallItem): StoredCall | undefined {
  const shown = toCall(item).arguments;
  if (call.arguments === shown || call.arguments.length > MAX_ARGUMENTS_LENGTH) return call.carry;
  const difference = deflateRawSync(call.arguments, { dictionary: Buffer.from(shown) });
  if (difference.length > MAX_SPELLING_BYTES) return call.carry;
  return { ...call.carry, spelling: seal(secret + shown, difference.toString("base64")) };
}

/** An item that a client has changed, or that is a digest, does not open the spelling, and is shown as it is. */
export function restoreCall(secret: string, item: CallItem, stored: string | null | undefined): ToolCall {
  const call = toCall(item);
  const { upstream, data, spelling }: StoredCall = JSON.parse(stored ?? "{}");
  const difference = spelling && unseal<string>(secret + call.arguments, spelling);
  const written =
    difference && inflateRawSync(Buffer.from(difference, "base64"), { dictionary: Buffer.from(call.arguments) });
  return {
    ...call,
    arguments: written ? written.toString() : call.arguments,
    carry: upstream && data ? { upstream, data } : undefined,
  };
}
