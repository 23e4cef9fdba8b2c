import * as z from "zod";
import { decision } from "../approvals.js";
import { objectId } from "../common.js";
import { commandOutput } from "../exec.js";
import { addedTools, namespace, patchOperation } from "./client-tools.js";
import { mcpCall, mcpListTools } from "./mcp.js";

/** The items of the Responses API. Clients replay them with fields left out, so little is required. */

const MAX_FILE_DATA = 73_400_320;

const id = objectId.nullish();
const callId = objectId;
const status = z.enum(["in_progress", "completed", "incomplete"]).nullish();

export const fileCitation = z.object({
  type: z.literal("container_file_citation"),
  container_id: z.string(),
  file_id: z.string(),
  filename: z.string(),
  start_index: z.int(),
  end_index: z.int(),
});
export type FileCitation = z.infer<typeof fileCitation>;

const outputText = z.object({
  type: z.literal("output_text"),
  text: z.string(),
  annotations: z.array(z.looseObject({ type: z.string() })).nullish(),
  logprobs: z.array(z.unknown()).nullish(),
});

const inputImage = z
  .object({
    type: z.literal("input_image"),
    image_url: z.string().nullish(),
    file_id: id,
    detail: z.string().nullish(),
  })
  .refine((part) => part.image_url || part.file_id, "an input_image needs image_url or file_id");

const inputFile = z
  .object({
    type: z.literal("input_file"),
    file_id: id,
    file_data: z.string().max(MAX_FILE_DATA).nullish(),
    file_url: z.string().nullish(),
    filename: z.string().nullish(),
  })
  .refine(
    (part) => part.file_id || part.file_data || part.file_url,
    "an input_file needs file_id, file_data or file_url",
  );
export type InputFile = z.infer<typeof inputFile>;
export type InputImage = z.infer<typeof inputImage>;

const part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("input_text"), text: z.string() }),
  outputText,
  z.object({ type: z.literal("refusal"), refusal: z.string() }),
  inputImage,
  inputFile,
]);
export type Part = z.infer<typeof part>;

const content = z.union([z.string(), z.array(part)]);

const message = z.object({
  type: z.literal("message"),
  id,
  status,
  role: z.enum(["user", "assistant", "system", "developer"]),
  content,
  phase: z.string().nullish().catch(undefined),
});

const reasoning = z.object({
  type: z.literal("reasoning"),
  id,
  summary: z.array(z.object({ type: z.literal("summary_text"), text: z.string() })).default([]),
  encrypted_content: z.string().nullish(),
});

const shellCall = z.object({
  type: z.literal("shell_call"),
  id,
  status,
  call_id: callId,
  action: z.object({
    commands: z.array(z.string()),
    timeout_ms: z.int().nullish(),
    max_output_length: z.int().nullish(),
  }),
  environment: z.object({ type: z.string(), container_id: id }).nullish(),
});

const shellCallOutput = z.object({
  type: z.literal("shell_call_output"),
  id,
  status,
  call_id: callId,
  max_output_length: z.int().nullish(),
  output: z.array(commandOutput.extend({ stdout: z.string().default(""), stderr: z.string().default("") })),
});

const functionCall = z.object({
  type: z.literal("function_call"),
  id,
  status,
  call_id: callId,
  name: z.string(),
  namespace,
  arguments: z.string(),
});

const functionCallOutput = z.object({
  type: z.literal("function_call_output"),
  id,
  status,
  call_id: callId,
  output: content,
});

const customCall = functionCall
  .omit({ arguments: true })
  .extend({ type: z.literal("custom_tool_call"), input: z.string() });
const customCallOutput = functionCallOutput.extend({ type: z.literal("custom_tool_call_output") });

const patchCall = z.object({
  type: z.literal("apply_patch_call"),
  id,
  status,
  call_id: callId,
  operation: patchOperation,
});
const patchCallOutput = z.object({
  type: z.literal("apply_patch_call_output"),
  id,
  status: z.enum(["completed", "failed"]).nullish(),
  call_id: callId,
  output: z.string().nullish(),
});

const ofToolSearch = { id, status, call_id: callId, execution: z.literal("client").default("client") };
const toolSearchCall = z.object({ type: z.literal("tool_search_call"), ...ofToolSearch, arguments: z.unknown() });
const toolSearchOutput = z.object({ type: z.literal("tool_search_output"), ...ofToolSearch, tools: addedTools });

const additionalTools = z.object({
  type: z.literal("additional_tools"),
  id,
  role: z.literal("developer").default("developer"),
  tools: addedTools,
});

const codeOutput = z.discriminatedUnion("type", [
  z.object({ type: z.literal("logs"), logs: z.string() }),
  z.object({ type: z.literal("image"), url: z.string() }),
]);
export type CodeOutput = z.infer<typeof codeOutput>;

const codeInterpreterCall = z.object({
  type: z.literal("code_interpreter_call"),
  id: objectId,
  status: z.enum(["in_progress", "interpreting", "completed", "incomplete", "failed"]).nullish(),
  container_id: id,
  code: z.string().nullish(),
  outputs: z.array(codeOutput).nullish(),
});

const approvalRequest = z.object({
  type: z.literal("mcp_approval_request"),
  id: objectId,
  server_label: z.string().nullish(),
  name: z.string().nullish(),
  arguments: z.unknown().optional(),
});

const approvalResponse = decision.extend({
  type: z.literal("mcp_approval_response"),
  id,
  approval_request_id: objectId,
});

const compaction = z.object({ type: z.literal("compaction"), id, encrypted_content: z.string() });

const kinds = [
  message,
  reasoning,
  shellCall,
  shellCallOutput,
  functionCall,
  functionCallOutput,
  customCall,
  customCallOutput,
  patchCall,
  patchCallOutput,
  toolSearchCall,
  toolSearchOutput,
  additionalTools,
  codeInterpreterCall,
  mcpListTools,
  mcpCall,
  approvalRequest,
  approvalResponse,
  compaction,
] as const;

export const item = z.discriminatedUnion("type", kinds);

/** An item as the server holds it: it always has an id. */
export type Item = z.infer<typeof item> & { id: string };
export type ItemOf<Type extends Item["type"]> = Extract<Item, { type: Type }>;

/** `type` may be left out of a message and of a reference. */
export const inputItem = z.preprocess(
  (value) =>
    typeof value === "object" && value !== null && !("type" in value && value.type)
      ? { ...value, type: "id" in value && !("role" in value) ? "item_reference" : "message" }
      : value,
  z.discriminatedUnion("type", [...kinds, z.object({ type: z.literal("item_reference"), id: objectId })]),
);
export type InputItem = z.infer<typeof inputItem>;

const WITHOUT_STATUS = [
  "additional_tools",
  // Its status says how the patch went, and is the client's to give.
  "apply_patch_call_output",
  "reasoning",
  "compaction",
  "mcp_list_tools",
  "mcp_approval_request",
  "mcp_approval_response",
] as const;

export const hasStatus = <Some extends { type: string }>(
  item: Some,
): item is Exclude<Some, { type: (typeof WITHOUT_STATUS)[number] }> =>
  !WITHOUT_STATUS.some((type) => type === item.type);

export const isUnfinished = (item: Item): boolean =>
  hasStatus(item) && ["in_progress", "interpreting"].includes(item.status ?? "");
