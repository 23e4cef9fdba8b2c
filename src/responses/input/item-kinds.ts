import type { Item, ItemOf } from "../../protocol/items.js";

export const handleIdOf = (item: Item): string =>
  "call_id" in item ? item.call_id : item.type === "mcp_approval_response" ? item.approval_request_id : item.id;

export const isFromModel = (item: Item): boolean =>
  item.type === "message" ? item.role === "assistant" : item.type.endsWith("_call");

export const isInstruction = (item: Item): boolean =>
  item.type === "message" && (item.role === "system" || item.role === "developer");

export const isResult = (item: Item): item is ItemOf<"shell_call_output" | "function_call_output"> =>
  item.type === "shell_call_output" || item.type === "function_call_output";
