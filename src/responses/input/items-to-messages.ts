import { codeResult } from "../../agent/code-result.js";
import type { ToolResult } from "../../agent/events.js";
import { mcpResult } from "../../agent/mcp-tool.js";
import { shellResult } from "../../agent/shell-tool.js";
import {
  type AssistantMessage,
  type ContentPart,
  type Message,
  type ProviderState,
  textContent,
  textOf,
} from "../../models/model.js";
import { errors } from "../../protocol/errors.js";
import { unknownOutput } from "../../protocol/exec.js";
import type { InputFile, InputImage, Item, Part } from "../../protocol/responses/items.js";
import { unseal } from "../../util/seal.js";
import { flattenTools, toolName } from "../tools/declared-tools.js";
import type { History } from "./history.js";
import { type CallItem, contentOf, handleIdOf, isFromModel, isResult, type ResultItem } from "./item-kinds.js";
import { restoreCall } from "./stored-call.js";
import { splitIntoTurns, type TurnCache } from "./turn-cache.js";

export interface ToMessagesOptions {
  /** Opens the `encrypted_content` of reasoning items. */
  secret: string;
  cache: TurnCache;
  /** It is called for the newest attachment first. `isEarlier` is set if the model has answered since. */
  describeAttachment(part: InputFile | InputImage, isEarlier: boolean): Promise<ContentPart[]>;
}

/** Turns a history into what the model is given. */
export async function toMessages(
  { compacted, recent, handles }: History,
  options: ToMessagesOptions,
): Promise<Message[]> {
  const attachments = await describeAttachments(recent, options);
  const messages: Message[] = [];
  for (const items of splitIntoTurns(recent)) {
    const convert = () => convertTurn(items, handles, attachments, options.secret);
    // A file is read again for each response, since it can be deleted, and it is too large to keep.
    const hasAttachments = attachments.size > 0 && items.some((item) => attachmentsOf(item).length > 0);
    for (const message of hasAttachments ? convert() : options.cache.messagesOf(items, convert)) messages.push(message);
  }
  if (compacted.length === 0) return messages;
  // Instructions go before the summary, or a chat server would be sent them as the user's words.
  const [[sealedInstructions, summary], [instructions, rest]] = [
    splitInstructions(compacted),
    splitInstructions(messages),
  ];
  return [...sealedInstructions, ...instructions, ...summary, ...rest];
}

/** Returns the leading system messages, and all the others. */
function splitInstructions(messages: Message[]): [Message[], Message[]] {
  const end = messages.findIndex(({ role }) => role !== "system");
  return end < 0 ? [messages, []] : [messages.slice(0, end), messages.slice(end)];
}

/**
 * On the wire each call is followed by its result. For the model, the calls that it made in one step belong to one
 * message, and their results follow that.
 */
function convertTurn(items: Item[], handles: History["handles"], attachments: Attachments, secret: string): Message[] {
  const results = collectResults(items, attachments);
  const messages: Message[] = [];
  let open: { message: AssistantMessage; step: string | undefined; answered: boolean } | undefined;

  const assistant = (continues: boolean): AssistantMessage => {
    if (open && continues) return open.message;
    open = { message: { role: "assistant", text: "", reasoning: [], calls: [] }, step: undefined, answered: false };
    messages.push(open.message);
    return open.message;
  };

  for (const item of items) {
    const beforeAnyCall = open?.message.calls.length === 0;
    switch (item.type) {
      case "message": {
        const content = toContent(item.content, attachments);
        if (item.role === "assistant") {
          const message = assistant(beforeAnyCall);
          const text = textOf(content);
          message.text += message.text && text ? `\n\n${text}` : text;
          if (item.phase) message.phase = item.phase;
        } else {
          open = undefined;
          messages.push({ role: item.role === "user" ? "user" : "system", content });
        }
        break;
      }
      case "reasoning": {
        const carry = unseal<ProviderState>(secret, item.encrypted_content ?? "");
        assistant(beforeAnyCall).reasoning.push({ text: item.summary.map(({ text }) => text).join("\n\n"), carry });
        break;
      }
      case "shell_call":
      case "function_call":
      case "custom_tool_call":
      case "apply_patch_call":
      case "tool_search_call":
      case "mcp_call":
      case "code_interpreter_call": {
        const handle = handles.get(handleIdOf(item));
        const sameStep = handle ? handle.step === open?.step : open?.answered === false;
        const call = restoreCall(secret, item, handle?.carry);
        assistant(beforeAnyCall || sameStep).calls.push(call);
        if (open) Object.assign(open, { step: handle?.step, answered: !("call_id" in item) });
        const { content, shellOutput } = results.get(item) ?? missingResult(item, Boolean(handle?.container_id));
        messages.push({ role: "tool", callId: call.id, content, shellOutput });
        break;
      }
      default:
        if (open && isResult(item)) open.answered = true;
    }
  }
  return messages;
}

type Attachments = Map<Part, ContentPart[]>;

function attachmentsOf(item: Item): (InputFile | InputImage)[] {
  const content = contentOf(item);
  return Array.isArray(content)
    ? content.filter((part) => part.type === "input_file" || part.type === "input_image")
    : [];
}

async function describeAttachments(items: Item[], { describeAttachment }: ToMessagesOptions): Promise<Attachments> {
  const attachments: Attachments = new Map();
  const lastAnswer = items.findLastIndex(isFromModel);
  for (let index = items.length - 1; index >= 0; index--) {
    const item = items[index];
    for (const part of item ? attachmentsOf(item) : [])
      attachments.set(part, await describeAttachment(part, index < lastAnswer));
  }
  return attachments;
}

function collectResults(items: Item[], attachments: Attachments): Map<Item, ToolResult> {
  const calls = new Map<string, Item>();
  const results = new Map<Item, ToolResult>();
  for (const item of items) {
    if ("call_id" in item && !isResult(item)) calls.set(item.call_id, item);
    if (item.type === "code_interpreter_call") results.set(item, codeResult(item.outputs));
    if (item.type === "mcp_call") results.set(item, mcpResult(item));
    if (!isResult(item)) continue;

    const call = calls.get(item.call_id);
    if (!call) {
      throw errors.invalid(
        "input",
        `No tool call found for ${item.type.replaceAll("_", " ")} with call_id ${item.call_id}.`,
      );
    }
    results.set(call, toResult(item, attachments));
  }
  return results;
}

function toResult(item: ResultItem, attachments: Attachments): ToolResult {
  switch (item.type) {
    case "shell_call_output":
      return shellResult(item.output);
    case "apply_patch_call_output":
      return {
        content: textContent(
          [item.status === "failed" ? "The patch failed." : "The patch was applied.", item.output]
            .filter(Boolean)
            .join("\n"),
        ),
      };
    case "tool_search_output":
      return {
        content: textContent(
          `These tools can now be called: ${flattenTools(item.tools).map(toolName).join(", ") || "none"}.`,
        ),
      };
    default:
      return { content: toContent(item.output, attachments) };
  }
}

/**
 * A missing result is an error for a call that the client runs. For a hosted call, the client may just have trimmed its
 * history.
 */
function missingResult(call: CallItem, hadContainer: boolean): ToolResult {
  const hosted = call.type === "shell_call" && (call.environment ? call.environment.type !== "local" : hadContainer);
  if (hosted) return shellResult([unknownOutput("The result of this call is no longer in the history.")]);
  throw errors.invalid("input", `No tool output found for ${call.type.replaceAll("_", " ")} ${handleIdOf(call)}.`);
}

function toContent(content: string | Part[], attachments: Attachments): ContentPart[] {
  if (typeof content === "string") return textContent(content);
  const parts: ContentPart[] = [];
  for (const part of content) {
    if (part.type === "input_file" || part.type === "input_image") parts.push(...(attachments.get(part) ?? []));
    else parts.push({ type: "text", text: part.type === "refusal" ? part.refusal : part.text });
  }
  return parts;
}
