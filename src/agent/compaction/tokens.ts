import type { Message } from "../../models/model.js";
import { sum } from "../../util/sum.js";

export const TOKENS_PER_MESSAGE = 6;
export const TOKENS_PER_ATTACHMENT = 1000;

/**
 * Estimates tokens, on the high side. Shell output is full of digits and punctuation, which cost far more than prose.
 */
export function countTextTokens(text: string): number {
  let tokens = 0;
  for (let index = 0; index < text.length; index++) {
    const unit = text.charCodeAt(index);
    const isProse = unit === 32 || (unit >= 97 && unit <= 122);
    tokens += isProse ? 0.28 : unit >= 65 && unit <= 90 ? 0.5 : 1;
  }
  return Math.ceil(tokens);
}

export function countMessageTokens(message: Message): number {
  const parts =
    message.role === "assistant"
      ? [
          message.text,
          ...message.reasoning.map(({ text }) => text),
          ...message.calls.map((call) => call.name + call.arguments),
        ].map(countTextTokens)
      : message.content.map((part) => (part.type === "text" ? countTextTokens(part.text) : TOKENS_PER_ATTACHMENT));
  return TOKENS_PER_MESSAGE + sum(parts);
}
