import * as z from "zod";
import { type JsonObject, textLength } from "../../util/json.js";
import { tokenCount } from "../token-count.js";

const text = z.string().nullish();
const count = z.number().nullish();
const parts = z.array(z.object({ text, refusal: text })).nullish();

/** One loose shape for every kind of item, so that a kind that is unknown here is passed over. */
const outputItem = z.object({
  type: z.string(),
  id: text,
  status: text,
  content: parts.catch(undefined),
  summary: parts,
  encrypted_content: text,
  phase: text.catch(undefined),
  call_id: text,
  name: text,
  arguments: z.unknown().optional(),
  action: z.record(z.string(), z.unknown()).nullish(),
});
export type OutputItem = z.infer<typeof outputItem>;

export const upstreamResponse = z.object({
  status: text,
  error: z.unknown().optional(),
  incomplete_details: z.object({ reason: text }).nullish(),
  output: z.array(outputItem).nullish(),
  usage: z
    .object({
      input_tokens: tokenCount,
      output_tokens: tokenCount,
      input_tokens_details: z.object({ cached_tokens: tokenCount }).nullish(),
      output_tokens_details: z.object({ reasoning_tokens: tokenCount }).nullish(),
    })
    .nullish(),
});
export type UpstreamResponse = z.infer<typeof upstreamResponse>;

export const streamEvent = z.object({
  type: z.string(),
  delta: text.catch(undefined),
  summary_index: count,
  item: outputItem.nullish(),
  response: upstreamResponse.nullish(),
});
export type StreamEvent = z.infer<typeof streamEvent>;

export const callState = z.object({ id: z.string() });

/** OpenAI seals its reasoning. Servers of open models give it as text, and want an id with it. */
export const reasoningState = z.union([z.object({ encrypted_content: z.string() }), z.object({ id: z.string() })]);

/** Returns the size of what an event adds to the answer. Keep-alives and reports of progress add nothing. */
export const measureEvent = ({ delta, item }: JsonObject): number => textLength(delta ?? item);
