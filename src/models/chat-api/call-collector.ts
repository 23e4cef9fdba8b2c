import { isObject, type JsonObject, parseJson } from "../../util/json.js";
import { argumentsText } from "../arguments.js";
import type { CallDelta } from "./wire.js";

export interface CollectedCall {
  index: number | undefined;
  id: string | undefined;
  name: string;
  arguments: string;
  extraContent: JsonObject | undefined;
}

const MAX_OPEN_CALLS = 256;

/** Joins the pieces of tool calls, from servers that number them, label them, do both or do neither. */
export class CallCollector {
  private readonly calls: CollectedCall[] = [];
  private looseSignature: JsonObject | undefined;

  add(delta: CallDelta): void {
    const name = delta.function?.name ?? "";
    const text = argumentsText(delta.function?.arguments);
    let call = this.continuedBy(delta, name, text);
    if (!call) {
      call = { index: delta.index ?? undefined, id: undefined, name: "", arguments: "", extraContent: undefined };
      this.calls.push(call);
    }
    call.id ||= delta.id || undefined;
    call.name ||= name;
    call.arguments += text;
    if (delta.extra_content) call.extraContent = { ...call.extraContent, ...delta.extra_content };
  }

  /** Takes Gemini's thought signature from a message's `extra_content`. */
  addSignature(extraContent: JsonObject): void {
    for (const [vendor, fields] of Object.entries(extraContent)) {
      if (isObject(fields) && fields.thought_signature) {
        this.looseSignature ??= { [vendor]: { thought_signature: fields.thought_signature } };
      }
    }
  }

  collected(): CollectedCall[] {
    const calls = this.calls.filter((call) => call.name || call.arguments);
    const stray = this.calls.find((call) => !call.name && !call.arguments && call.extraContent);
    // Wherever a signature came, Gemini looks for it on the step's first call.
    if (calls[0]) calls[0].extraContent ??= stray?.extraContent ?? this.looseSignature;
    return calls;
  }

  private continuedBy({ id, index }: CallDelta, name: string, text: string): CollectedCall | undefined {
    // Only the latest calls can be continued, or an answer of very many would take quadratic time.
    const inSlot = this.calls
      .slice(-MAX_OPEN_CALLS)
      .filter((call) => typeof index !== "number" || call.index === index);
    const call = (id ? inSlot.findLast((each) => each.id === id) : undefined) ?? inSlot.at(-1);
    // A piece with no name cannot begin a call, whatever its id.
    if (!call?.name || !name) return call;
    if (name !== call.name || (id && call.id && id !== call.id)) return undefined;
    // A repeated name is either an echo on every piece, or the start of a second call of the same tool.
    return /^\s*\{/.test(text) && isObject(parseJson(call.arguments)) ? undefined : call;
  }
}
