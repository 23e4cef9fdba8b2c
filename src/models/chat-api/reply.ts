import { newId } from "../../protocol/ids.js";
import { isObject, type JsonObject, parseJson } from "../../util/json.js";
import type { ModelEvent, ModelRequest, TokenUsage } from "../model.js";
import type { ProviderStateCodec } from "../provider-state.js";
import { runnableCalls } from "../runnable-calls.js";
import { estimateUsage } from "../usage.js";
import { CallCollector, type CollectedCall } from "./call-collector.js";
import { readFinishReasons } from "./finish-reason.js";
import type { ChatUsage, Delta, ReasoningState } from "./wire.js";

/** Turns the deltas of one completion into `ModelEvent`s. */
export class ChatReply {
  private readonly calls = new CallCollector();
  private openReasoning: ReasoningState | undefined;
  private text = "";
  private reasoning = "";

  constructor(
    private readonly request: ModelRequest,
    private readonly stateCodec: ProviderStateCodec,
  ) {}

  *read(delta: Delta): Generator<ModelEvent> {
    const parts = Array.isArray(delta.content) ? delta.content : [{ text: delta.content, thinking: [] }];
    // Some servers fill both fields with the same text.
    const field = delta.reasoning_content ? "reasoning_content" : delta.reasoning ? "reasoning" : undefined;
    const thought = (field && delta[field]) || joinTexts(parts.flatMap((part) => part.thinking ?? []));
    if (thought) {
      this.openReasoning = { ...this.openReasoning, field };
      this.reasoning += thought;
      yield { type: "reasoning", delta: thought };
    }
    for (const detail of delta.reasoning_details ?? []) {
      this.openReasoning ??= {};
      this.openReasoning.details ??= [];
      addDetail(this.openReasoning.details, detail);
    }

    const text = joinTexts(parts) + (delta.refusal ?? "");
    if (text) {
      yield* this.closeReasoning();
      this.text += text;
      yield { type: "text", delta: text };
    }
    if (delta.extra_content) this.calls.addSignature(delta.extra_content);
    for (const call of delta.tool_calls ?? []) this.calls.add(call);
    if (delta.function_call && !delta.tool_calls?.length) this.calls.add({ function: delta.function_call });
  }

  /** Calls are known by their presence, since some servers finish them with `stop`. */
  *finish(finishReasons: string[], usage: ChatUsage | undefined): Generator<ModelEvent> {
    const { reason, announcedCalls, warning } = readFinishReasons(finishReasons);
    const collected = this.calls.collected();
    const whole = reason === "length" ? completeCalls(collected) : collected;
    yield* this.closeReasoning();
    for (const { id, name, arguments: text, extraContent } of runnableCalls(whole, reason, this.request)) {
      const carry = id || extraContent ? this.stateCodec.pack({ id, extra_content: extraContent }) : undefined;
      yield { type: "call", call: { id: newId("call"), name, arguments: text.trim() ? text : "{}", carry } };
    }
    const written = this.text + collected.map((call) => call.name + call.arguments).join("");
    if (warning) yield { type: "warning", warning };
    yield {
      type: "finish",
      reason,
      announcedCalls,
      usage: reported(usage) ?? estimateUsage(this.request, written, this.reasoning),
    };
  }

  private *closeReasoning(): Generator<ModelEvent> {
    if (this.openReasoning) yield { type: "reasoning.end", carry: this.stateCodec.pack(this.openReasoning) };
    this.openReasoning = undefined;
  }
}

/** The last call is dropped even if it parses: a server may have closed its JSON around half a command. */
const completeCalls = (calls: CollectedCall[]) =>
  calls.slice(0, -1).filter((call) => isObject(parseJson(call.arguments)));

const joinTexts = (parts: { text?: string | null | undefined }[]) => parts.map((part) => part.text ?? "").join("");

/** OpenRouter streams one detail as many pieces, and its signature holds only for the whole. */
function addDetail(details: JsonObject[], piece: JsonObject): void {
  const last = details.at(-1);
  const field = piece.type === "reasoning.text" ? "text" : piece.type === "reasoning.summary" ? "summary" : undefined;
  if (!field || !last || last.type !== piece.type || last.index !== piece.index) return void details.push(piece);
  const filled = Object.fromEntries(Object.entries(piece).filter(([, value]) => value !== null && value !== ""));
  details.splice(-1, 1, { ...last, ...filled, [field]: `${last[field] ?? ""}${piece[field] ?? ""}` });
}

function reported(usage: ChatUsage | undefined): TokenUsage | undefined {
  if (!usage?.prompt_tokens) return undefined;
  const input = usage.prompt_tokens;
  const completion = usage.completion_tokens ?? 0;
  // Gemini counts its thinking only in the total.
  const output = Math.max(completion, (usage.total_tokens ?? 0) - input);
  return {
    input,
    cachedInput: usage.prompt_tokens_details?.cached_tokens ?? 0,
    output,
    reasoning: usage.completion_tokens_details?.reasoning_tokens || output - completion,
  };
}
