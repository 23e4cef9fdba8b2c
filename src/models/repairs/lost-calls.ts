import { warnings } from "../../protocol/warnings.js";
import type { Model, ModelEvent } from "../model.js";
import { type UpstreamLabel, upstreamErrors } from "../upstream-errors.js";
import { askAgain } from "./ask-again.js";
import type { Repair } from "./repair.js";
import { TextGate } from "./text-gate.js";
import { WrittenCalls } from "./written-calls.js";

const MAX_ATTEMPTS = 3;
/** An answer that cost this many tokens and has nothing in it was a call that the server's parser threw away. */
const MIN_LOST_TOKENS = 16;
const COMPLAINT =
  "Nothing was run: that reply did not arrive as a tool call. If you meant to call a tool, call it now through the " +
  "tool-calling interface, and not as text. If you only meant to show a call, say that it is an example.";

type Finish = Extract<ModelEvent, { type: "finish" }>;

interface Answer {
  text: string;
  reasoning: string;
  hasCalls: boolean;
  finish: Finish;
}

/** Asks again when the model meant to call a tool and no call arrived, since the turn would otherwise end as a success. */
export const withLostCallsAskedAgain = (model: Model, label: UpstreamLabel): Model => ({
  async *step(first, signal) {
    if (first.tools.length === 0 || first.toolChoice === "none") return yield* model.step(first, signal);
    const calls = new WrittenCalls(first);
    let request = first;
    let hasSpoken = false;
    for (let attempt = 1; ; attempt++) {
      const gate: TextGate = new TextGate(calls, hasSpoken ? "\n\n" : "");
      const answer = yield* readAnswer(model.step(request, signal), gate);
      const repair = findLoss(answer, calls, attempt);
      if (!repair) {
        yield* gate.open();
        if (attempt > 1 && !answer.hasCalls) yield { type: "warning", warning: warnings.nothingRan() };
        return yield answer.finish;
      }
      const { usage } = answer.finish;
      yield { type: "repair", repair, usage, original: answer.text };
      if (attempt === MAX_ATTEMPTS) throw upstreamErrors.callNotParsed(label, MAX_ATTEMPTS);
      hasSpoken ||= gate.hasPassedText;
      request = askAgain(request, answer.text, usage, COMPLAINT);
    }
  },
});

/** Passes on all of an answer but its finish, and the text that the gate holds back. */
async function* readAnswer(events: AsyncIterable<ModelEvent>, gate: TextGate): AsyncGenerator<ModelEvent, Answer> {
  const answer = { text: "", reasoning: "", hasCalls: false };
  try {
    for await (const event of events) {
      if (event.type === "finish") return { ...answer, finish: event };
      if (event.type === "text") answer.text += event.delta;
      if (event.type === "reasoning") answer.reasoning += event.delta;
      if (event.type === "call") {
        answer.hasCalls = true;
        yield* gate.open();
      }
      yield* event.type === "text" ? gate.pass(event.delta) : [event];
    }
  } catch (error) {
    yield* gate.open();
    throw error;
  }
  throw new Error("The model's step ended without a finish event");
}

function findLoss(
  { text, reasoning, hasCalls, finish }: Answer,
  calls: WrittenCalls,
  attempt: number,
): Repair | undefined {
  if (hasCalls || finish.reason !== "stop") return undefined;
  if (calls.isMeantIn(text)) return "call_in_text";
  // A few servers announce calls for every answer, so a second answer in words is believed.
  if (text.trim()) return finish.announcedCalls && attempt === 1 ? "call_lost" : undefined;
  if (calls.indexIn(reasoning) >= 0) return "call_in_reasoning";
  const isSwallowed = !reasoning && finish.usage.output - finish.usage.reasoning >= MIN_LOST_TOKENS;
  return finish.announcedCalls || isSwallowed ? "call_lost" : undefined;
}
