import type { Item, Part } from "../../protocol/responses/items.js";

export const handleIdOf = (item: Item): string =>
  "call_id" in item ? item.call_id : item.type === "mcp_approval_response" ? item.approval_request_id : item.id;

export const isFromModel = (item: Item): boolean =>
  item.type === "message" ? item.role === "assistant" : item.type.endsWith("_call");

/** Such an item holds however old it is. */
export const isInstruction = (item: Item): boolean =>
  "role" in item && (item.role === "system" || item.role === "developer");

export type CallItem = Extract<Item, { type: `${string}_call` }>;
export type ResultItem = Extract<Item, { type: `${string}_output` }>;

export const isResult = (item: Item): item is ResultItem => item.type.endsWith("_output");

/** The text and attachments of a message, or of a result that the client wrote freely. */
export const contentOf = (item: Item): string | Part[] | undefined =>
  item.type === "message"
    ? item.content
    : item.type === "function_call_output" || item.type === "custom_tool_call_output"
      ? item.output
      : undefined;
