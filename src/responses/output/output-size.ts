import type { AgentEvent } from "../../agent/events.js";
import { formatSize } from "../../protocol/common.js";
import { ApiError } from "../../protocol/errors.js";
import { sum } from "../../util/sum.js";

/** About what an item's ids and keys take, so that a flood of empty calls counts too. */
const BYTES_PER_ITEM = 200;

/** Holds a response's output to `max_response_size`. All of it stays in memory until the response has been sent. */
export class OutputSize {
  private bytes = 0;

  constructor(private readonly maxBytes: number) {}

  count(event: AgentEvent): void {
    this.bytes += measure(event);
  }

  /** Call it after the event has been stored, so that the result of a command that ran is never lost. */
  check(): void {
    if (this.bytes <= this.maxBytes) return;
    throw new ApiError(
      400,
      "response_too_large",
      `The response's output is over the limit of ${formatSize(this.maxBytes)}, which the setting max_response_size controls. Have the model write large results to files, and go on with previous_response_id.`,
    );
  }
}

const jsonBytes = (value: unknown): number => Buffer.byteLength(JSON.stringify(value ?? ""));

function measure(event: AgentEvent): number {
  switch (event.type) {
    case "text":
    case "reasoning":
      return Buffer.byteLength(event.delta);
    case "reasoning.end":
      return BYTES_PER_ITEM + jsonBytes(event.carry);
    case "step.end":
      return sum(event.message.calls.map((call) => BYTES_PER_ITEM + jsonBytes(call)));
    case "compacted":
      return jsonBytes(event.conversation);
    case "command.end":
      // JSON spells a control character in six bytes, so output counts as its own size or half of its JSON, whichever is more.
      return Math.max(
        Buffer.byteLength(event.output.stdout + event.output.stderr) + BYTES_PER_ITEM,
        jsonBytes(event.output) / 2,
      );
    case "call.end":
      return jsonBytes(event.result.codeOutput ?? event.result.mcpOutcome);
    default:
      return 0;
  }
}
