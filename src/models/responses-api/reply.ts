import { newId } from "../../protocol/ids.js";
import { argumentsText } from "../arguments.js";
import type { FinishReason, ModelEvent, ModelRequest, TokenUsage, ToolCall } from "../model.js";
import type { ProviderStateCodec } from "../provider-state.js";
import { runnableCalls } from "../runnable-calls.js";
import { estimateUsage } from "../usage.js";
import { outputLimit } from "./request.js";
import type { OutputItem, StreamEvent, UpstreamResponse } from "./wire.js";

/** Turns the events of one upstream response into `ModelEvent`s. */
export class ResponsesReply {
  private readonly items: OutputItem[] = [];
  private readonly written = { text: "", reasoning: "" };
  /** Whether the open item's words have come as deltas. If not, they are taken from the item when it is done. */
  private readonly streamed = { text: false, reasoning: false };
  private openReasoning: OutputItem | undefined;

  constructor(
    private readonly request: ModelRequest,
    private readonly stateCodec: ProviderStateCodec,
    private readonly nativeShell: string | undefined,
  ) {}

  *read({ type, delta, item, summary_index }: StreamEvent): Generator<ModelEvent> {
    switch (type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        return yield* this.write("text", delta);
      case "response.reasoning_text.delta":
      case "response.reasoning_summary_text.delta":
        return yield* this.write("reasoning", delta);
      case "response.reasoning_summary_part.added":
        return yield* this.write("reasoning", summary_index ? "\n\n" : "");
      case "response.output_item.added":
        if (item?.type === "reasoning") this.openReasoning = item;
        return;
      case "response.output_item.done":
        if (item) yield* this.complete(item);
    }
  }

  /** Calls wait for the end, where it is known whether they were cut off or filtered. */
  *finish(response: UpstreamResponse): Generator<ModelEvent> {
    if (this.items.length === 0) for (const item of response.output ?? []) yield* this.complete(item);
    yield* this.closeReasoning();

    const reason = finishReason(response, this.request);
    // The item at which the limit struck may still be marked as completed.
    const whole =
      reason === "length" && this.items.length >= (response.output?.length ?? 0) ? this.items.slice(0, -1) : this.items;
    const calls = whole.flatMap((item) => (item.status === "incomplete" ? [] : (this.toCall(item) ?? [])));
    for (const call of runnableCalls(calls, reason, this.request)) yield { type: "call", call };

    const written = this.written.text + calls.map((call) => call.arguments).join("");
    yield {
      type: "finish",
      reason,
      usage: reported(response) ?? estimateUsage(this.request, written, this.written.reasoning),
      phase: this.items.findLast(({ type }) => type === "message")?.phase ?? undefined,
    };
  }

  private *write(type: "text" | "reasoning", delta: string | null | undefined): Generator<ModelEvent> {
    if (!delta) return;
    // llama.cpp reports its reasoning item as done only after the text that follows it.
    if (type === "text") yield* this.closeReasoning();
    this.streamed[type] = true;
    this.written[type] += delta;
    yield { type, delta };
  }

  private *complete(item: OutputItem): Generator<ModelEvent> {
    this.items.push(item);
    const words = (parts: OutputItem["content"]) => (parts ?? []).map((part) => part.text ?? part.refusal ?? "");
    if (item.type === "message") {
      if (!this.streamed.text) yield* this.write("text", words(item.content).join(""));
      this.streamed.text = false;
    } else if (item.type === "reasoning") {
      const isClosed = this.streamed.reasoning && !this.openReasoning && this.streamed.text;
      if (!this.streamed.reasoning)
        yield* this.write("reasoning", words(item.summary).join("\n\n") || words(item.content).join(""));
      if (!isClosed || item.encrypted_content) this.openReasoning = item;
      yield* this.closeReasoning();
      this.streamed.reasoning = false;
    }
  }

  private *closeReasoning(): Generator<ModelEvent> {
    if (!this.openReasoning) return;
    const { id, encrypted_content, summary } = this.openReasoning;
    this.openReasoning = undefined;
    // A summary is not the reasoning, so with nothing sealed there is nothing to give back.
    const isPlain = id && this.streamed.reasoning && !summary?.length;
    const data = encrypted_content ? { encrypted_content } : isPlain ? { id } : undefined;
    yield { type: "reasoning.end", carry: data && this.stateCodec.pack(data) };
  }

  private toCall(item: OutputItem): ToolCall | undefined {
    const name = item.type === "shell_call" ? this.nativeShell : item.type === "function_call" ? item.name : undefined;
    if (!name) return undefined;
    const text = item.action
      ? JSON.stringify(item.action, (_, value) => value ?? undefined)
      : argumentsText(item.arguments);
    const carry = item.call_id ? this.stateCodec.pack({ id: item.call_id }) : undefined;
    return { id: newId("call"), name, arguments: text.trim() ? text : "{}", carry };
  }
}

function finishReason({ status, incomplete_details, usage }: UpstreamResponse, request: ModelRequest): FinishReason {
  if (incomplete_details?.reason === "content_filter") return "content_filter";
  // llama.cpp says "completed" even when it stopped at the limit.
  const isAtLimit = (usage?.output_tokens ?? 0) >= (outputLimit(request) ?? Number.POSITIVE_INFINITY);
  return status === "incomplete" || incomplete_details?.reason || isAtLimit ? "length" : "stop";
}

function reported({ usage }: UpstreamResponse): TokenUsage | undefined {
  if (!usage?.input_tokens) return undefined;
  return {
    input: usage.input_tokens,
    cachedInput: usage.input_tokens_details?.cached_tokens ?? 0,
    output: usage.output_tokens ?? 0,
    reasoning: usage.output_tokens_details?.reasoning_tokens ?? 0,
  };
}
