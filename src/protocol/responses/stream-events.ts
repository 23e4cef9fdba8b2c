import type { StreamName } from "../../channel/messages.js";
import type { ErrorBody } from "../error-body.js";
import type { CommandOutput } from "../exec.js";
import type { FileCitation, Item, Part } from "./items.js";
import type { ResponseObject } from "./responses.js";

type InItem = { item_id: string; output_index: number };
type InPart = InItem & { content_index: number };
type InSummary = InItem & { summary_index: number };
type InCommand = { output_index: number; command_index: number };

export type ResponseEvent =
  | {
      type: `response.${"created" | "queued" | "in_progress" | "completed" | "incomplete" | "failed"}`;
      response: ResponseObject;
    }
  | { type: "error"; error: ErrorBody }
  | { type: `response.output_item.${"added" | "done"}`; output_index: number; item: Item }
  | (InPart & { type: `response.content_part.${"added" | "done"}`; part: Part })
  | (InPart & { type: "response.output_text.delta"; delta: string; logprobs: [] })
  | (InPart & { type: "response.output_text.done"; text: string; logprobs: [] })
  | (InPart & { type: "response.output_text.annotation.added"; annotation_index: number; annotation: FileCitation })
  | (InSummary & {
      type: `response.reasoning_summary_part.${"added" | "done"}`;
      part: { type: "summary_text"; text: string };
    })
  | (InSummary & { type: "response.reasoning_summary_text.delta"; delta: string })
  | (InSummary & { type: "response.reasoning_summary_text.done"; text: string })
  | (InCommand & { type: `response.shell_call_command.${"added" | "done"}`; command: string })
  | (InCommand & { type: "response.shell_call_command.delta"; delta: string })
  | (InItem &
      InCommand & { type: "response.shell_call_output_content.delta"; delta: Partial<Record<StreamName, string>> })
  | (InItem & InCommand & { type: "response.shell_call_output_content.done"; output: [CommandOutput] })
  | (InItem & {
      type: `response.${"function_call_arguments" | "custom_tool_call_input" | "code_interpreter_call_code" | "mcp_call_arguments"}.delta`;
      delta: string;
    })
  | (InItem & { type: "response.function_call_arguments.done"; name: string; arguments: string })
  | (InItem & { type: "response.custom_tool_call_input.done"; input: string })
  | (InItem & { type: "response.mcp_call_arguments.done"; arguments: string })
  | (InItem & { type: `response.mcp_call.${"in_progress" | "completed" | "failed"}` })
  | (InItem & { type: `response.mcp_list_tools.${"in_progress" | "completed"}` })
  | (InItem & { type: "response.code_interpreter_call_code.done"; code: string })
  | (InItem & { type: `response.code_interpreter_call.${"in_progress" | "interpreting" | "completed"}` });

export type StreamEvent = ResponseEvent & { sequence_number: number };

/** Where a stream's events go. `send` never waits; a producer calls `drained` wherever it can afford to. */
export interface EventSink<Event> {
  /** Tells the reader that the stream has begun, where the first event may be a while. */
  open?(): void;
  send(event: Event): void;
  drained(): Promise<void>;
}
