import type { StreamName } from "../../channel/messages.js";
import type { CommandOutput } from "../../protocol/exec.js";
import type { FileCitation, Item, ItemOf } from "../../protocol/responses/items.js";
import type { ResponseEvent } from "../../protocol/responses/stream-events.js";

/** The stream events of each kind of item, in the order that OpenAI sends them: opening, progress, closing. */

const at = (item: Item, output_index: number) => ({ item_id: item.id, output_index });

export const textPart = (text: string, annotations: FileCitation[] = []) => ({
  type: "output_text" as const,
  text,
  annotations,
  logprobs: [],
});

export function* opening(item: Item, output_index: number): Generator<ResponseEvent> {
  const added = (start: Item): ResponseEvent => ({ type: "response.output_item.added", output_index, item: start });
  const where = at(item, output_index);
  switch (item.type) {
    case "message":
      yield added({ ...item, status: "in_progress", content: [] });
      yield { type: "response.content_part.added", ...where, content_index: 0, part: textPart("") };
      break;
    case "reasoning":
      yield added({ id: item.id, type: "reasoning", summary: [] });
      if (item.summary.length === 0) break;
      yield {
        type: "response.reasoning_summary_part.added",
        ...where,
        summary_index: 0,
        part: { type: "summary_text", text: "" },
      };
      break;
    case "shell_call":
      yield added({ ...item, status: "in_progress", action: { ...item.action, commands: [] } });
      for (const [command_index, command] of item.action.commands.entries()) {
        yield { type: "response.shell_call_command.added", output_index, command_index, command: "" };
        yield { type: "response.shell_call_command.delta", output_index, command_index, delta: command };
        yield { type: "response.shell_call_command.done", output_index, command_index, command };
      }
      break;
    case "shell_call_output":
      // OpenAI calls it completed from the start.
      yield added({ ...item, status: "completed", output: [] });
      break;
    case "function_call":
      yield added({ ...item, status: "in_progress", arguments: "" });
      yield { type: "response.function_call_arguments.delta", ...where, delta: item.arguments };
      yield { type: "response.function_call_arguments.done", ...where, name: item.name, arguments: item.arguments };
      break;
    case "custom_tool_call":
      yield added({ ...item, status: "in_progress", input: "" });
      yield { type: "response.custom_tool_call_input.delta", ...where, delta: item.input };
      yield { type: "response.custom_tool_call_input.done", ...where, input: item.input };
      break;
    case "apply_patch_call":
    case "tool_search_call":
      yield added({ ...item, status: "in_progress" });
      break;
    case "code_interpreter_call":
      yield added({ ...item, status: "in_progress", code: "", outputs: [] });
      yield { type: "response.code_interpreter_call.in_progress", ...where };
      yield { type: "response.code_interpreter_call_code.delta", ...where, delta: item.code ?? "" };
      yield { type: "response.code_interpreter_call_code.done", ...where, code: item.code ?? "" };
      yield { type: "response.code_interpreter_call.interpreting", ...where };
      break;
    case "mcp_list_tools":
      yield added({ ...item, tools: [] });
      yield { type: "response.mcp_list_tools.in_progress", ...where };
      yield { type: "response.mcp_list_tools.completed", ...where };
      break;
    case "mcp_call":
      yield added({ ...item, status: "in_progress", arguments: "", output: null, error: null });
      yield { type: "response.mcp_call.in_progress", ...where };
      yield { type: "response.mcp_call_arguments.delta", ...where, delta: item.arguments };
      yield { type: "response.mcp_call_arguments.done", ...where, arguments: item.arguments };
      break;
    default:
      yield added(item);
  }
}

export const textDelta = (item: ItemOf<"message" | "reasoning">, output_index: number, delta: string): ResponseEvent =>
  item.type === "message"
    ? { type: "response.output_text.delta", ...at(item, output_index), content_index: 0, delta, logprobs: [] }
    : { type: "response.reasoning_summary_text.delta", ...at(item, output_index), summary_index: 0, delta };

export const outputDelta = (
  item: Item,
  output_index: number,
  command_index: number,
  stream: StreamName,
  text: string,
): ResponseEvent => ({
  type: "response.shell_call_output_content.delta",
  ...at(item, output_index),
  command_index,
  delta: { [stream]: text },
});

export const outputDone = (
  item: Item,
  output_index: number,
  command_index: number,
  output: CommandOutput,
): ResponseEvent => ({
  type: "response.shell_call_output_content.done",
  ...at(item, output_index),
  command_index,
  output: [output],
});

export function* closing(item: Item, output_index: number): Generator<ResponseEvent> {
  const where = at(item, output_index);
  if (item.type === "message") {
    const part = partOf(item);
    const inPart = { ...where, content_index: 0 };
    for (const [annotation_index, annotation] of part.annotations.entries()) {
      yield { type: "response.output_text.annotation.added", ...inPart, annotation_index, annotation };
    }
    yield { type: "response.output_text.done", ...inPart, text: part.text, logprobs: [] };
    yield { type: "response.content_part.done", ...inPart, part };
  }
  if (item.type === "reasoning" && item.summary[0]) {
    const [part] = item.summary;
    yield { type: "response.reasoning_summary_text.done", ...where, summary_index: 0, text: part.text };
    yield { type: "response.reasoning_summary_part.done", ...where, summary_index: 0, part };
  }
  if (item.type === "code_interpreter_call" && item.status === "completed") {
    yield { type: "response.code_interpreter_call.completed", ...where };
  }
  if (item.type === "mcp_call") {
    yield { type: `response.mcp_call.${item.status === "completed" ? "completed" : "failed"}`, ...where };
  }
  yield { type: "response.output_item.done", output_index, item };
}

/** All events of an item that is already whole. */
export function* replay(item: Item, index: number): Generator<ResponseEvent> {
  yield* opening(item, index);
  if (item.type === "message") yield textDelta(item, index, partOf(item).text);
  if (item.type === "reasoning" && item.summary[0]) yield textDelta(item, index, item.summary[0].text);
  if (item.type === "shell_call_output") {
    for (const [command, output] of item.output.entries()) {
      for (const stream of ["stdout", "stderr"] as const) {
        if (output[stream]) yield outputDelta(item, index, command, stream, output[stream]);
      }
      yield outputDone(item, index, command, output);
    }
  }
  yield* closing(item, index);
}

/** A message that the server wrote has exactly one part, of text. */
export const partOf = (message: ItemOf<"message">) => message.content[0] as ReturnType<typeof textPart>;
