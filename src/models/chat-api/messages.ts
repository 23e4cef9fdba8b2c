import { sha256 } from "../../util/hash.js";
import type { JsonObject } from "../../util/json.js";
import { replayableArguments } from "../arguments.js";
import type { AssistantMessage, ContentPart, Message, ToolCall, ToolMessage } from "../model.js";
import type { CallIds, ProviderStateCodec } from "../provider-state.js";
import { inCommonOrder } from "../repairs/message-order.js";
import type { Dialect } from "../repairs/repair.js";
import { callState, reasoningState } from "./wire.js";

/** Mistral takes only ids of nine letters and digits. */
const SHORT_ID = /^[a-z\d]{9}$/i;
/** Gemini takes this in place of its own signature, which a call that another model made cannot have. */
const PLACEHOLDER_SIGNATURE = { google: { thought_signature: "skip_thought_signature_validator" } };

export function chatMessages(
  messages: Message[],
  stateCodec: ProviderStateCodec,
  dialect: Dialect,
  ids: CallIds,
): JsonObject[] {
  const fitId = (id: string) => (dialect.has("short_call_ids") && !SHORT_ID.test(id) ? sha256(id).slice(0, 9) : id);
  const names = dialect.has("named_results") ? new Map<string, string>() : undefined;

  function toolCall(call: ToolCall): JsonObject {
    const carried = stateCodec.unpack(call.carry, callState);
    names?.set(call.id, call.name);
    return {
      id: fitId(ids.assign(call, carried?.id)),
      type: "function",
      function: { name: call.name, arguments: replayableArguments(call) },
      extra_content:
        carried?.extra_content ?? (dialect.has("placeholder_signatures") ? PLACEHOLDER_SIGNATURE : undefined),
    };
  }

  function assistant(message: AssistantMessage): JsonObject {
    const { text, calls } = message;
    const fields =
      calls.length === 0
        ? { role: "assistant", content: text }
        : {
            role: "assistant",
            content: text || (dialect.has("no_null_content") ? "" : null),
            tool_calls: calls.map(toolCall),
          };
    return Object.assign(fields, reasoningFields(message, stateCodec, dialect));
  }

  const result = ({ callId, content }: ToolMessage): JsonObject => ({
    role: "tool",
    tool_call_id: fitId(ids.of(callId)),
    name: names?.get(callId),
    content: chatContent(content),
  });

  return inCommonOrder(messages).map((message) => {
    if (message.role === "assistant") return assistant(message);
    return message.role === "tool" ? result(message) : { role: message.role, content: chatContent(message.content) };
  });
}

/** Plain text goes as a string, the one form that every server reads. */
function chatContent(content: ContentPart[]): string | JsonObject[] {
  const first = content[0];
  if (content.length === 1 && first?.type === "text") return first.text;
  if (content.every((part) => part.type === "text")) return content.map((part) => part.text).join("\n\n");
  return content.map((part) => {
    if (part.type === "text") return { type: "text", text: part.text };
    if (part.type === "image") return { type: "image_url", image_url: { url: part.url, detail: part.detail } };
    return { type: "file", file: { filename: part.filename, file_data: part.url } };
  });
}

/** The reasoning that led to a call goes back in the field that it came in, since some servers refuse the others. */
function reasoningFields({ reasoning, calls }: AssistantMessage, stateCodec: ProviderStateCodec, dialect: Dialect) {
  if (dialect.has("no_reasoning_replay")) return undefined;
  // Kimi takes an empty text for a missing one.
  if (dialect.has("full_reasoning_replay"))
    return { reasoning_content: reasoning.map(({ text }) => text).join("") || " " };
  if (reasoning.length === 0 || calls.length === 0) return undefined;

  const blocks = reasoning.map(({ text, carry }) => ({ text, ...stateCodec.unpack(carry, reasoningState) }));
  const details = blocks.flatMap((block) => block.details ?? []);
  if (details.length > 0) return { reasoning_details: details };
  const field = blocks.find((block) => block.field)?.field;
  return field && { [field]: blocks.map((block) => block.text).join("") };
}
