import { addToResult, type Message } from "../models/model.js";

const FEW_STEPS = 5;

/** Tells the model when its turn is about to end. The note is never stored. */
export function withStepsLeft(messages: Message[], stepsLeft: number): Message[] {
  const last = messages.at(-1);
  if (stepsLeft > FEW_STEPS || last?.role !== "tool") return messages;
  const note =
    stepsLeft === 1
      ? "[shellyard] This is the last step of this turn. Answer now, and say what remains to be done."
      : `[shellyard] Only ${stepsLeft} steps are left in this turn, and the last is for your answer.`;
  return messages.with(-1, addToResult(last, note));
}
