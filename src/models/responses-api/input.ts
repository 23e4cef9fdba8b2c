import { type CommandOutput, type ShellAction, shellAction } from "../../protocol/exec.js";
import { type JsonObject, parseJson } from "../../util/json.js";
import { replayableArguments } from "../arguments.js";
import {
  type ContentPart,
  isPicture,
  type Message,
  type Reasoning,
  type ToolMessage,
  textContent,
  textOf,
} from "../model.js";
import { CallIds, type ProviderStateCodec } from "../provider-state.js";
import { callState, reasoningState } from "./wire.js";

/**
 * Items go without their ids, which an upstream that stored nothing would try to look up.
 * Calls of the function `nativeShell` are shown as `shell_call` items.
 */
export function responsesInput(
  messages: Message[],
  stateCodec: ProviderStateCodec,
  nativeShell: string | undefined,
): JsonObject[] {
  const ids = new CallIds();
  const shellActions = new Map<string, ShellAction>();

  const pictures: ContentPart[] = [];

  /** A `shell_call_output` holds only text, so its pictures follow the step's results in a message. */
  function resultItems(message: ToolMessage, isLastOfStep: boolean): JsonObject[] {
    const action = shellActions.get(message.callId);
    if (action) pictures.push(...message.content.filter(isPicture));
    const item = resultItem(message, ids.of(message.callId), action);
    if (!isLastOfStep || pictures.length === 0) return [item];
    const content = [...textContent("[From the tool results above]"), ...pictures.splice(0)].map(inputPart);
    return [item, { type: "message", role: "user", content }];
  }

  return messages.flatMap((message, index): JsonObject[] => {
    if (message.role === "tool") return resultItems(message, messages[index + 1]?.role !== "tool");
    if (message.role !== "assistant") {
      return [{ type: "message", role: message.role, content: message.content.map(inputPart) }];
    }

    const calls = message.calls.map((call) => {
      const call_id = ids.assign(call, stateCodec.unpack(call.carry, callState)?.id);
      const action = call.name === nativeShell ? shellAction.safeParse(parseJson(call.arguments)).data : undefined;
      if (!action) return { type: "function_call", call_id, name: call.name, arguments: replayableArguments(call) };
      shellActions.set(call.id, action);
      return { type: "shell_call", call_id, action };
    });
    const content = [{ type: "output_text", text: message.text, annotations: [] }];
    const items = [
      ...(message.text
        ? [{ type: "message", role: "assistant", status: "completed", content, phase: message.phase }]
        : []),
      ...calls,
    ];
    // Reasoning that led to nothing is refused.
    return items.length === 0
      ? []
      : [...message.reasoning.flatMap((block) => reasoningItem(block, stateCodec)), ...items];
  });
}

function inputPart(part: ContentPart): JsonObject {
  if (part.type === "text") return { type: "input_text", text: part.text };
  if (part.type === "image") return { type: "input_image", image_url: part.url, detail: part.detail ?? "auto" };
  return { type: "input_file", filename: part.filename, file_data: part.url };
}

function reasoningItem({ text, carry }: Reasoning, stateCodec: ProviderStateCodec): JsonObject[] {
  const carried = stateCodec.unpack(carry, reasoningState);
  if (!carried) return [];
  if ("id" in carried)
    return [{ type: "reasoning", ...carried, summary: [], content: [{ type: "reasoning_text", text }] }];
  return [{ type: "reasoning", ...carried, summary: text ? [{ type: "summary_text", text }] : [] }];
}

function resultItem(
  { content, shellOutput }: ToolMessage,
  call_id: string,
  action: ShellAction | undefined,
): JsonObject {
  if (action) {
    // A call that never ran has only words for its result.
    const failure: CommandOutput = { stdout: "", stderr: textOf(content), outcome: { type: "exit", exit_code: -1 } };
    const output = shellOutput ?? [failure];
    return { type: "shell_call_output", call_id, output, max_output_length: action.max_output_length ?? undefined };
  }
  const isText = content.every((part) => part.type === "text");
  return { type: "function_call_output", call_id, output: isText ? textOf(content) : content.map(inputPart) };
}
