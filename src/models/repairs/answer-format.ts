import * as z from "zod";
import { warnings } from "../../protocol/warnings.js";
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
const REFUSED_FORMAT =
  /(response_format|json_schema).{0,60}(unavailable|not supported|unsupported)|not support.{0,30}(response_format|json_schema)/i;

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
        if (event.reason !== "stop") return yield* [{ type: "text", delta: draft }, event];
        if (fits(unfenced(draft), format)) return yield* [{ type: "text", delta: unfenced(draft) }, event];
        yield { type: "repair", repair: "answer_format", usage: event.usage, original: draft };
        const again = askAgain({ ...described, readsWhole: true }, draft, event.usage, COMPLAINT);
        return yield* checked(askInFormat(model, again, signal), format);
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

const unfenced = (answer: string): string =>
  answer
    .trim()
    .replace(/^```(?:json)?(.*)```$/s, "$1")
    .trim();

/** Returns nothing if the schema cannot be checked here. */
function fits(json: string, format: JsonFormat): boolean | undefined {
  const value = parseJson(json);
  if (format.type === "json_object" || value === undefined) return isObject(value);
  try {
    return runWithTimeLimit(() => z.fromJSONSchema(format.schema).safeParse(value).success, MAX_CHECK_MS);
  } catch {
    return undefined;
  }
}

/** Many servers refuse a format beside tools. A few refuse earlier calls unless their tools are declared, or any format. */
async function* askInFormat(model: Model, request: ModelRequest, signal: AbortSignal): AsyncGenerator<ModelEvent> {
  const withoutTools: ModelRequest = { ...request, tools: [], toolChoice: "none" };
  try {
    yield* model.step(withoutTools, signal);
  } catch (error) {
    const words = error instanceof UpstreamError && error.status === 400 ? error.upstreamMessage : "";
    if (/tool/i.test(words)) yield* model.step({ ...request, toolChoice: "none" }, signal);
    else if (REFUSED_FORMAT.test(words)) yield* model.step({ ...withoutTools, format: undefined }, signal);
    else throw error;
  }
}

/** Some servers take a format and do not enforce it. */
async function* checked(events: AsyncIterable<ModelEvent>, format: JsonFormat): AsyncGenerator<ModelEvent> {
  let answer = "";
  for await (const event of events) {
    if (event.type === "finish") {
      const json = unfenced(answer);
      const isUnfit = fits(json, format) === false;
      yield { type: "text", delta: isUnfit ? answer : json };
      if (isUnfit && event.reason === "stop") yield { type: "warning", warning: warnings.answerNotInFormat() };
    }
    if (event.type === "text") answer += event.delta;
    else yield event;
  }
}
