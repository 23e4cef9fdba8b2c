import { z } from "zod";
import { isObject, parseJson } from "../../util/json.js";
import { runWithTimeLimit } from "../../util/time-limit.js";
import {
  type Message,
  type Model,
  type ModelEvent,
  type ModelRequest,
  type TextFormat,
  textContent,
} from "../model.js";
import { UpstreamError } from "../upstream-errors.js";
import { askAgain } from "./ask-again.js";

/** A client's schema can hold a pattern that takes for ever. */
const MAX_CHECK_MS = 200;
const COMPLAINT = "Give that answer again, as nothing but JSON in the required form.";

type JsonFormat = Exclude<TextFormat, { type: "text" }>;

/**
 * Most servers hold every step to the format, so the model cannot call a tool and has to guess. The format is therefore
 * only described while tools are on offer. An answer that does not fit it is asked for again, with the format enforced.
 */
export const withDeferredFormat = (model: Model): Model => ({
  async *step(request, signal) {
    const { format, tools, toolChoice } = request;
    if (!format || format.type === "text" || tools.length === 0 || toolChoice === "none")
      return yield* model.step(request, signal);

    const described = { ...request, messages: withDescription(request.messages, format) };
    let draft = "";
    let hasCalls = false;
    for await (const event of model.step(
      { ...described, format: undefined, expectsJson: true, readsWhole: true },
      signal,
    )) {
      if (event.type === "text") draft += event.delta;
      else if (event.type !== "finish") {
        hasCalls ||= event.type === "call";
        yield event;
      } else if (hasCalls) return yield* [...asReasoning(draft), event];
      else {
        const answer = event.reason === "stop" ? fittingJson(draft, format) : draft;
        if (answer !== undefined) return yield* [{ type: "text", delta: answer }, event];
        yield { type: "repair", repair: "answer_format", usage: event.usage, original: draft };
        return yield* askInFormat(model, askAgain(described, draft, event.usage, COMPLAINT), signal);
      }
    }
  },
});

function withDescription(messages: Message[], format: JsonFormat): Message[] {
  const form =
    format.type === "json_object"
      ? "one JSON object."
      : `JSON that fits this schema: ${JSON.stringify({ description: format.description ?? undefined, ...format.schema })}`;
  const text = `Call tools as you need to. Your final answer must be nothing but ${form}`;
  const place = messages.findIndex(({ role }) => role !== "system");
  return messages.toSpliced(place < 0 ? messages.length : place, 0, { role: "system", content: textContent(text) });
}

/** The SDKs parse every message of such a response as JSON, so words before a call cannot be one. */
const asReasoning = (text: string): ModelEvent[] =>
  text.trim() ? [{ type: "reasoning", delta: text.trim() }, { type: "reasoning.end" }] : [];

/** Returns the answer without a fence around it, if it is known to fit. */
function fittingJson(draft: string, format: JsonFormat): string | undefined {
  const json = draft
    .trim()
    .replace(/^```(?:json)?(.*)```$/s, "$1")
    .trim();
  const value = parseJson(json);
  if (format.type === "json_object" || value === undefined) return isObject(value) ? json : undefined;
  try {
    return runWithTimeLimit(() => z.fromJSONSchema(format.schema).safeParse(value).success, MAX_CHECK_MS)
      ? json
      : undefined;
  } catch {
    // The schema has a keyword that cannot be checked here.
    return undefined;
  }
}

/** Many servers refuse a format beside tools. A few refuse earlier calls unless their tools are declared. */
async function* askInFormat(model: Model, request: ModelRequest, signal: AbortSignal): AsyncGenerator<ModelEvent> {
  try {
    yield* model.step({ ...request, tools: [], toolChoice: "none" }, signal);
  } catch (error) {
    if (!(error instanceof UpstreamError && error.status === 400 && /tool/i.test(error.upstreamMessage))) throw error;
    yield* model.step({ ...request, toolChoice: "none" }, signal);
  }
}
