import { type ModelRequest, type TokenUsage, textContent } from "../model.js";

/**
 * Returns the request that follows a discarded answer. The answer and the complaint are shown for this step only, so that
 * later prompts do not teach the model its own mistake.
 */
export const askAgain = (
  request: ModelRequest,
  answer: string,
  usage: TokenUsage,
  complaint: string,
): ModelRequest => ({
  ...request,
  maxOutputTokens: request.maxOutputTokens && Math.max(1, request.maxOutputTokens - usage.output),
  messages: [
    ...request.messages,
    { role: "assistant", text: answer.trim() || "(no answer)", reasoning: [], calls: [] },
    { role: "user", content: textContent(`[shellyard] ${complaint}`) },
  ],
});
