import type { ModelRequest } from "../model.js";
import { refusesToolImages } from "../tool-images.js";

export interface Dialect {
  /** Ollama reads only `max_tokens`, and OpenAI's newer models refuse it. */
  limitField: "max_tokens" | "max_completion_tokens";
  asksForUsage: boolean;
  showsToolImages: boolean;
}

export const COMMON_DIALECT: Dialect = { limitField: "max_tokens", asksForUsage: true, showsToolImages: true };

export function correctDialect(dialect: Dialect, upstreamMessage: string, request: ModelRequest): Dialect | undefined {
  if (dialect.limitField === "max_tokens" && /use .?max_completion_tokens/i.test(upstreamMessage)) {
    return { ...dialect, limitField: "max_completion_tokens" };
  }
  if (dialect.asksForUsage && upstreamMessage.includes("stream_options")) return { ...dialect, asksForUsage: false };
  if (dialect.showsToolImages && refusesToolImages(upstreamMessage, request))
    return { ...dialect, showsToolImages: false };
  return undefined;
}
