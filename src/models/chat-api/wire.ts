import * as z from "zod";
import { isObject, type JsonObject, textLength } from "../../util/json.js";
import { tokenCount } from "../token-count.js";

// Servers differ in what they leave out or set to null, so nearly everything is optional.
const text = z.string().nullish();
const count = z.number().nullish();
const opaque = z.record(z.string(), z.unknown());

const callDelta = z.object({
  index: count,
  id: text,
  function: z.object({ name: text, arguments: z.unknown().optional() }).nullish(),
  extra_content: opaque.nullish(),
});
export type CallDelta = z.infer<typeof callDelta>;

/** Mistral's reasoning models send a list of parts where others send a string. */
const contentPart = z.object({ text, thinking: z.array(z.object({ text })).nullish().catch(undefined) });

const delta = z.object({
  content: z.union([z.string(), z.array(contentPart)]).nullish(),
  refusal: text,
  reasoning: text.catch(undefined),
  reasoning_content: text,
  reasoning_details: z.array(opaque).nullish(),
  tool_calls: z.array(callDelta).nullish(),
  /** The form of a call from before `tool_calls`, which some gateways still send. */
  function_call: callDelta.shape.function.catch(undefined),
  extra_content: opaque.nullish(),
});
export type Delta = z.infer<typeof delta>;

const usage = z.object({
  prompt_tokens: tokenCount,
  completion_tokens: tokenCount,
  total_tokens: tokenCount,
  prompt_tokens_details: z.object({ cached_tokens: tokenCount }).nullish(),
  completion_tokens_details: z.object({ reasoning_tokens: tokenCount }).nullish(),
});
export type ChatUsage = z.infer<typeof usage>;

/** A chunk of a stream, or a whole completion, which has `message` for `delta`. */
export const chatChunk = z.object({
  choices: z
    .array(z.object({ delta: delta.nullish(), message: delta.nullish(), finish_reason: text, error: opaque.nullish() }))
    .nullish(),
  usage: usage.nullish().catch(undefined),
});

export const callState = z.object({ id: z.string().optional(), extra_content: opaque.optional() });

export const reasoningState = z.object({
  field: z.enum(["reasoning", "reasoning_content"]).optional(),
  details: z.array(opaque).optional(),
});
export type ReasoningState = z.infer<typeof reasoningState>;

/** Returns the size of what a chunk adds to the answer. Some gateways send empty chunks as keep-alives. */
export function measureChunk({ choices }: JsonObject): number {
  const [choice] = Array.isArray(choices) ? choices : [];
  const content = isObject(choice) && (choice.delta ?? choice.message);
  return isObject(content) ? textLength({ ...content, role: undefined }) : 0;
}
