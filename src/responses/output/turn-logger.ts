import type { AgentEvent } from "../../agent/events.js";
import type { Item } from "../../protocol/responses/items.js";
import type { CreateResponseRequest, ResponseObject } from "../../protocol/responses/responses.js";
import type { LogTurn } from "../../turn-log/record.js";
import { contentOf } from "../input/item-kinds.js";

/** Writes a response's input, steps and ending to the turn log. The gate writes its commands and their results. */
export class TurnLogger {
  constructor(
    private readonly log: LogTurn,
    private readonly keepsText: boolean,
  ) {}

  input({ model, instructions }: CreateResponseRequest, items: Item[], session_key: string | undefined): void {
    this.log({
      type: "input",
      model,
      session_key,
      ...this.text({ instructions: instructions ?? undefined, items: items.map(describeItem) }),
    });
  }

  event(event: AgentEvent): void {
    const { log } = this;
    if (event.type === "step.end") {
      const { text, reasoning, calls } = event.message;
      const said = {
        text,
        reasoning: reasoning.map((thought) => thought.text).join("\n"),
        calls: calls.map(({ carry: _, ...call }) => call),
      };
      log({
        type: "model_step",
        finish: event.reason,
        duration_ms: event.durationMs,
        usage: event.usage,
        ...this.text(said),
      });
    } else if (event.type === "repair") {
      const { repair: name, callId: call, usage, original } = event;
      log({ type: "repair", name, call, usage, ...this.text({ original }) });
    } else if (event.type === "compacted") {
      log({ type: "compaction", tokens_before: event.tokensBefore, tokens_after: event.tokensAfter });
    }
  }

  /** The response is already stored and nothing follows, so a failure to write this record is ignored. */
  ending({ status, error }: ResponseObject): void {
    try {
      this.log({ type: "ending", status, error: error ? (this.keepsText ? error.message : error.code) : undefined });
    } catch {}
  }

  private text<Fields extends object>(fields: Fields): Fields | undefined {
    return this.keepsText ? fields : undefined;
  }
}

/** Files and images are named, not copied. */
export function describeItem(item: Item): { kind: string; text: string } {
  if (item.type === "compaction" || item.type === "reasoning") return { kind: item.type, text: "" };
  const content = contentOf(item) ?? JSON.stringify(item);
  const text =
    typeof content === "string"
      ? content
      : content.map((part) => ("text" in part ? part.text : `[${part.type}]`)).join("\n");
  return { kind: item.type === "message" ? item.role : item.type, text };
}
