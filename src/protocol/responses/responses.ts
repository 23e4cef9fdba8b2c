import * as z from "zod";
import { lenient, metadata, objectId, pageQuery } from "../common.js";
import { warning } from "../warnings.js";
import { type Item, inputItem, item } from "./items.js";
import { tool, toolChoice } from "./tools.js";

const textFormat = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text") }),
  z.object({ type: z.literal("json_object") }),
  z.object({
    type: z.literal("json_schema"),
    name: z.string(),
    schema: z.record(z.string(), z.unknown()),
    description: z.string().nullish(),
    strict: z.boolean().nullish(),
  }),
]);

const text = z.object({ format: textFormat.nullish(), verbosity: z.string().nullish() });
const reasoning = z.object({ effort: z.string().nullish(), summary: z.string().nullish() });

const NO_LOGPROBS = "Shellyard does not return log probabilities";

/** Fields that are not named here change nothing about the result, and are accepted and dropped. */
export const createResponseRequest = z.object({
  model: z.string().min(1).max(512),
  input: z.union([z.string(), z.array(inputItem)]).nullish(),
  instructions: z.string().nullish(),
  previous_response_id: objectId.nullish(),
  conversation: z.union([objectId, z.object({ id: objectId })]).nullish(),
  tools: z.array(tool).max(1000).nullish(),
  tool_choice: toolChoice.nullish(),
  parallel_tool_calls: z.boolean().nullish(),
  max_tool_calls: z.int().nonnegative().nullish(),
  max_output_tokens: z.int().positive().nullish(),
  max_steps: lenient(z.int().positive()),
  temperature: z.number().min(0).max(2).nullish(),
  top_p: z.number().min(0).max(1).nullish(),
  frequency_penalty: z.number().nullish(),
  presence_penalty: z.number().nullish(),
  text: text.nullish(),
  reasoning: reasoning.nullish(),
  include: z.array(z.string().refine((name) => name !== "message.output_text.logprobs", NO_LOGPROBS)).nullish(),
  stream: z.boolean().nullish(),
  store: z.boolean().nullish(),
  background: z.boolean().nullish(),
  truncation: z.enum(["auto", "disabled"]).nullish(),
  metadata: metadata.nullish(),
  user: z.string().nullish(),
  safety_identifier: z.string().nullish(),
  prompt_cache_key: z.string().nullish(),
  prompt_cache_retention: z.string().nullish(),
  top_logprobs: z.literal(0, NO_LOGPROBS).nullish(),
  prompt: z.null("Shellyard has no stored prompts: send the text as 'instructions'").optional(),
  context_management: z
    .array(z.object({ type: z.literal("compaction"), compact_threshold: z.int().min(1000).nullish() }))
    .nullish(),
});
export type CreateResponseRequest = z.infer<typeof createResponseRequest>;

const usage = z.object({
  input_tokens: z.int(),
  input_tokens_details: z.object({ cached_tokens: z.int(), cache_write_tokens: z.int() }),
  output_tokens: z.int(),
  output_tokens_details: z.object({ reasoning_tokens: z.int() }),
  total_tokens: z.int(),
});
export type Usage = z.infer<typeof usage>;

/** Strict clients want every key present, null or not. */
export const response = z.object({
  id: z.string(),
  object: z.literal("response"),
  created_at: z.int(),
  completed_at: z.int().nullable(),
  status: z.enum(["queued", "in_progress", "completed", "incomplete", "failed", "cancelled"]),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  incomplete_details: z.object({ reason: z.enum(["max_output_tokens", "content_filter", "max_steps"]) }).nullable(),
  output: z.array(item),
  usage: usage.nullable(),
  background: z.boolean(),
  billing: z.object({ payer: z.string() }),
  conversation: z.object({ id: z.string() }).optional(),
  frequency_penalty: z.number(),
  instructions: z.string().nullable(),
  max_output_tokens: z.int().nullable(),
  max_tool_calls: z.int().nullable(),
  metadata,
  model: z.string(),
  parallel_tool_calls: z.boolean(),
  presence_penalty: z.number(),
  previous_response_id: z.string().nullable(),
  prompt_cache_key: z.string().nullable(),
  prompt_cache_retention: z.string().nullable(),
  reasoning,
  safety_identifier: z.string().nullable(),
  service_tier: z.string(),
  store: z.boolean(),
  temperature: z.number(),
  text,
  tool_choice: toolChoice,
  tools: z.array(tool),
  top_logprobs: z.int(),
  top_p: z.number(),
  truncation: z.enum(["auto", "disabled"]),
  user: z.string().nullable(),
  warnings: z.array(warning).optional(),
});
export type ResponseObject = Omit<z.infer<typeof response>, "output"> & { output: Item[] };

const queryList = z.union([z.string().transform((one) => [one]), z.array(z.string())]).default([]);
export const isRunning = ({ status }: ResponseObject): boolean => status === "queued" || status === "in_progress";

export const includeQuery = z.object({ include: queryList });

export const retrieveResponseQuery = includeQuery.extend({
  stream: z.stringbool().default(false),
  starting_after: z.coerce.number().int().default(-1),
});

export const listItemsQuery = pageQuery.extend(includeQuery.shape);

export const listResponsesQuery = listItemsQuery.extend({
  container: objectId.optional(),
  status: response.shape.status.optional(),
});
export type ListResponsesQuery = z.infer<typeof listResponsesQuery>;

export const compactRequest = createResponseRequest.pick({
  model: true,
  input: true,
  previous_response_id: true,
  instructions: true,
});

export const compactedResponse = response
  .pick({ id: true, created_at: true, output: true, usage: true })
  .extend({ object: z.literal("response.compaction") });
export type CompactedResponse = z.infer<typeof compactedResponse>;

export const inputTokens = z.object({ object: z.literal("response.input_tokens"), input_tokens: z.int() });
