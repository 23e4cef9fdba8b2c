import type { JsonObject } from "../../util/json.js";
import { replayableArguments } from "../arguments.js";
import { type AssistantMessage, type ContentPart, type Message, textContent, textOf } from "../model.js";
import { CallIds, type ProviderStateCodec } from "../provider-state.js";
import { callState, reasoningState } from "./wire.js";

export function chatMessages(messages: Message[], stateCodec: ProviderStateCodec): JsonObject[] {
  const ids = new CallIds();
  return inStrictOrder(messages).map((message) => {
    if (message.role === "assistant") return assistantMessage(message, stateCodec, ids);
    const content = chatContent(message.content);
    return message.role === "tool"
      ? { role: "tool", tool_call_id: ids.of(message.callId), content }
      : { role: message.role, content };
  });
}

/**
 * The order that the strictest chat templates demand: one system message, which is first; no two user messages in a
 * row; and only text in tool results, whose images follow in a user message.
 */
function inStrictOrder(messages: Message[]): Message[] {
  const ordered: Message[] = [];
  const add = (role: "system" | "user", content: ContentPart[]) => {
    const last = ordered.at(-1);
    if (last?.role === role) for (const part of content) last.content.push(part);
    else ordered.push({ role, content: [...content] });
  };
  const attachments: ContentPart[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") ordered.push(message);
    else if (message.role === "tool") {
      const parts = message.content.filter((part) => part.type !== "text");
      const notes = parts.length > 0 ? ["[Images or files of this result follow in the next message.]"] : [];
      const isPlain = message.content.length === 1 && parts.length === 0;
      ordered.push(
        isPlain ? message : { ...message, content: textContent([textOf(message.content), ...notes].join("\n")) },
      );
      for (const part of parts) attachments.push(part);
      if (attachments.length > 0 && messages[index + 1]?.role !== "tool") {
        add("user", [...textContent("[From the tool results above]"), ...attachments.splice(0)]);
      }
    } else if (message.role === "user") add("user", message.content);
    else if (ordered.every(({ role }) => role === "system")) add("system", message.content);
    else add("user", [...textContent("[System message]"), ...message.content]);
  }
  return ordered;
}

/** Plain text goes as a string, the one form that every server reads. */
function chatContent(content: ContentPart[]): string | JsonObject[] {
  if (content.every((part) => part.type === "text")) return content.map((part) => part.text).join("\n\n");
  return content.map((part) => {
    if (part.type === "text") return { type: "text", text: part.text };
    if (part.type === "image") return { type: "image_url", image_url: { url: part.url, detail: part.detail } };
    return { type: "file", file: { filename: part.filename, file_data: part.url } };
  });
}

function assistantMessage(message: AssistantMessage, stateCodec: ProviderStateCodec, ids: CallIds): JsonObject {
  if (message.calls.length === 0) return { role: "assistant", content: message.text };
  const calls = message.calls.map((call) => {
    const carried = stateCodec.unpack(call.carry, callState);
    return {
      id: ids.assign(call, carried?.id),
      type: "function",
      function: { name: call.name, arguments: replayableArguments(call) },
      extra_content: carried?.extra_content,
    };
  });
  return {
    role: "assistant",
    content: message.text || null,
    ...reasoningFields(message, stateCodec),
    tool_calls: calls,
  };
}

/** The reasoning that led to a call goes back in the field that it came in, since some servers refuse the others. */
function reasoningFields({ reasoning }: AssistantMessage, stateCodec: ProviderStateCodec): JsonObject {
  const blocks = reasoning.map(({ text, carry }) => ({ text, ...stateCodec.unpack(carry, reasoningState) }));
  const details = blocks.flatMap((block) => block.details ?? []);
  if (details.length > 0) return { reasoning_details: details };
  const field = blocks.find((block) => block.field)?.field;
  return field ? { [field]: blocks.map((block) => block.text).join("") } : {};
}
