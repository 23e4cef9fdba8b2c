import { hasSameElements } from "../../util/lists.js";
import type { Message } from "../model.js";
import { CallIds, type ProviderStateCodec } from "../provider-state.js";
import type { Dialect } from "../repairs/repair.js";
import { chatMessages } from "./messages.js";

/** A larger turn usually holds an image, which is not kept a second time. */
const MAX_KEPT_BYTES = 128 << 10;

/** `Buffer.from` would not do, since each small buffer that is kept holds on to a large pool. */
const utf8 = new TextEncoder();

interface EncodedTurn {
  messages: Message[];
  dialectNames: string;
  callIds: string[];
  json: Uint8Array;
}

/** Writes messages as JSON for one model. Each step of a session sends its earlier turns again, so their JSON is kept. */
export class MessageEncoder {
  private readonly byFirstMessage = new WeakMap<Message, EncodedTurn>();

  constructor(private readonly stateCodec: ProviderStateCodec) {}

  /** Returns the elements of a JSON list, in pieces that are to be joined. */
  encode(prompt: Message[], dialect: Dialect): Uint8Array[] {
    const dialectNames = [...dialect].join();
    const taken = new Set<string>();
    return splitIntoTurns(prompt).map((messages, index) => {
      const [first] = messages;
      const known = first && index > 0 ? this.byFirstMessage.get(first) : undefined;
      if (
        known?.dialectNames === dialectNames &&
        hasSameElements(known.messages, messages) &&
        !known.callIds.some((id) => taken.has(id))
      ) {
        for (const id of known.callIds) taken.add(id);
        return known.json;
      }
      const ids = new CallIds(taken);
      const elements = JSON.stringify(chatMessages(messages, this.stateCodec, dialect, ids)).slice(1, -1);
      const json = utf8.encode(index > 0 ? `,${elements}` : elements);
      if (first && index > 0 && json.length <= MAX_KEPT_BYTES)
        this.byFirstMessage.set(first, { messages, dialectNames, callIds: ids.assigned, json });
      return json;
    });
  }
}

/** Splits where the user replies to the model, because no two messages are ever joined there. */
function splitIntoTurns(messages: Message[]): Message[][] {
  const turns: Message[][] = [];
  let start = 0;
  for (let index = 1; index < messages.length; index++) {
    if (messages[index]?.role !== "user" || messages[index - 1]?.role !== "assistant") continue;
    turns.push(messages.slice(start, index));
    start = index;
  }
  return [...turns, messages.slice(start)];
}
