import type { Message } from "../../models/model.js";
import { memoize } from "../../util/memoize.js";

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

export const countMessageTokens = memoize((message: Message): number => {
  let tokens = TOKENS_PER_MESSAGE;
  if (message.role !== "assistant") {
    for (const part of message.content)
      tokens += part.type === "text" ? countTextTokens(part.text) : TOKENS_PER_ATTACHMENT;
    return tokens;
  }
  for (const { text } of message.reasoning) tokens += countTextTokens(text);
  for (const call of message.calls) tokens += countTextTokens(call.name + call.arguments);
  return tokens + countTextTokens(message.text);
});
