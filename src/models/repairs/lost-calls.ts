import { warnings } from "../../protocol/warnings.js";
import type { Model, ModelEvent, ModelRequest } from "../model.js";
import { type UpstreamLabel, upstreamErrors } from "../upstream-errors.js";
import { askAgain } from "./ask-again.js";
import { announcesAction, lastSentence, promisesCall } from "./intent.js";
import type { Repair } from "./repair.js";
import { TextGate } from "./text-gate.js";
import { type Certainty, WrittenCalls } from "./written-calls.js";

const MAX_ATTEMPTS = 3;
/** An answer that cost this many tokens and has nothing in it was a call that the server's parser threw away. */
const MIN_LOST_TOKENS = 16;
const COMPLAINT =
  "Nothing was run: that reply did not arrive as a tool call. If you meant to call a tool, call it now through the " +
  "tool-calling interface, and not as text. If you only meant to show a call, say that it is an example. Otherwise, answer.";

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
    let spoken = "";
    let hasLostCall = false;
    for (let attempt = 1; ; attempt++) {
      const gate = new TextGate(calls, spoken);
      const answer = yield* readAnswer(model.step(request, signal), gate);
      const [repair, certainty] = findLoss(answer, calls, first) ?? [];
      if (!repair || (certainty === "possible" && attempt > 1)) {
        yield* gate.open();
        if (hasLostCall && !answer.hasCalls) yield { type: "warning", warning: warnings.nothingRan() };
        return yield answer.finish;
      }
      const { usage } = answer.finish;
      yield { type: "repair", repair, usage, original: answer.text };
      if (attempt === MAX_ATTEMPTS) throw upstreamErrors.callNotParsed(label, MAX_ATTEMPTS);
      spoken = gate.passed || spoken;
      hasLostCall ||= repair !== "empty_answer";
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
  { expectsJson }: ModelRequest,
): [Repair, Certainty] | undefined {
  if (hasCalls || finish.reason !== "stop") return undefined;
  const written = calls.findMeant(text);
  if (written) return ["call_in_text", written];

  if (!text.trim()) {
    if (calls.indexIn(reasoning) >= 0) return ["call_in_reasoning", "certain"];
    const isSwallowed = !reasoning && finish.usage.output - finish.usage.reasoning >= MIN_LOST_TOKENS;
    if (finish.announcedCalls || isSwallowed) return ["call_lost", "certain"];
    return reasoning.trim() ? ["empty_answer", "possible"] : undefined;
  }
  const endsWithPlan = announcesAction(lastSentence(text));
  if (endsWithPlan && calls.findMeant(reasoning)) return ["call_in_reasoning", "possible"];
  // Words in place of JSON are asked for again without tools, so this is the last chance for the call that they announce.
  const isLastChance = endsWithPlan && expectsJson && !/[{}]/.test(text);
  // A few servers announce calls for every answer.
  return finish.announcedCalls || isLastChance || promisesCall(text) ? ["call_lost", "possible"] : undefined;
}
