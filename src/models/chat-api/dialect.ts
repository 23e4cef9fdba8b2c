import type { ModelRequest } from "../model.js";

/** Where servers contradict each other. A model starts with the most common form, and its refusals correct that. */
export interface Dialect {
  /** Ollama reads only `max_tokens`, and OpenAI's newer models refuse it. */
  limitField: "max_tokens" | "max_completion_tokens";
  asksForUsage: boolean;
  /** A plot that a tool made must not fail the response of a model without vision. */
  showsToolImages: boolean;
}

export const COMMON_DIALECT: Dialect = { limitField: "max_tokens", asksForUsage: true, showsToolImages: true };

const NO_VISION = /image|multi-?modal|vision/i;
const UNSUPPORTED = /not (a |be )?(support|allow|enabled|multi)|unsupported|only supported|missing data|that support/i;

/** The dialect that avoids what the server complained of, if there is one. */
export function correctedDialect(dialect: Dialect, request: ModelRequest, said: string): Dialect | undefined {
  if (dialect.limitField === "max_tokens" && /use .?max_completion_tokens/i.test(said)) {
    return { ...dialect, limitField: "max_completion_tokens" };
  }
  if (dialect.asksForUsage && said.includes("stream_options")) return { ...dialect, asksForUsage: false };
  const hasToolImages = request.messages.some(
    (message) => message.role === "tool" && message.content.some((part) => part.type !== "text"),
  );
  if (dialect.showsToolImages && hasToolImages && NO_VISION.test(said) && UNSUPPORTED.test(said)) {
    return { ...dialect, showsToolImages: false };
  }
  return undefined;
}
