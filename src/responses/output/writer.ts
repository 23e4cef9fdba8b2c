import type { Action, AgentEvent, ToolResult } from "../../agent/events.js";
import type { TurnEnding } from "../../agent/turn.js";
import type { AssistantMessage, FinishReason, ProviderState, ToolCall } from "../../models/model.js";
import { ApiError, errors, toApiError } from "../../protocol/errors.js";
import type { CommandOutput } from "../../protocol/exec.js";
import { newId, randomHex } from "../../protocol/ids.js";
import { hasStatus, type Item, type ItemOf } from "../../protocol/responses/items.js";
import type { ResponseObject } from "../../protocol/responses/responses.js";
import type { EventSink, ResponseEvent, StreamEvent } from "../../protocol/responses/stream-events.js";
import { type Warning, warnings } from "../../protocol/warnings.js";
import { writeWithBackgroundRetry } from "../../util/background-retry.js";
import { seal } from "../../util/seal.js";
import { unlessAborted } from "../../util/signals.js";
import { compactionItem } from "../input/compaction-item.js";
import { present } from "../input/resolve-items.js";
import { packCall } from "../input/stored-call.js";
import { approvalItem, callItem } from "./call-item.js";
import type { Citations } from "./citations.js";
import { closing, opening, outputDelta, outputDone, partOf, textDelta, textPart } from "./item-events.js";
import { OutputSize } from "./output-size.js";
import type { ResponseRecord } from "./record.js";
import { beginning, ending, numbered } from "./response-events.js";
import { addUsage, cutShort, presentResponse, setEnding } from "./response-object.js";

const MAX_WARNINGS = 100;

export interface WriterOptions {
  record: ResponseRecord;
  sink: EventSink<StreamEvent> | undefined;
  include: readonly string[];
  secret: string;
  /** The limit on the response's output. */
  maxBytes: number;
  signal: AbortSignal;
  /** Called once for each warning that the turn adds to the response. */
  onWarning(warning: Warning): void;
  cite(text: string): Promise<Citations>;
}

/** Turns a turn's events into a response's items and stream events. An item is stored before it is announced as done. */
export class ResponseWriter {
  private readonly record: ResponseRecord;
  private readonly response: ResponseObject;
  private readonly size: OutputSize;
  private sequence = 0;
  /** The last item of the output, while it is still being written. */
  private open: Item | undefined;
  /** White space that is held back until real text follows. Many models print some before a call. */
  private blank = "";
  private stepHasMessage = false;
  private step = randomHex(16);

  constructor(private readonly options: WriterOptions) {
    this.record = options.record;
    this.response = options.record.response;
    this.size = new OutputSize(options.maxBytes);
  }

  private get index(): number {
    return this.response.output.length - 1;
  }

  /** `resumeAt` is the next sequence number of a response that has begun already. */
  async begin(resumeAt?: number): Promise<void> {
    if (resumeAt) this.sequence = resumeAt;
    else this.send(beginning(this.response));
    this.response.status = "in_progress";
    if (this.response.background) await this.record.saveProgress();
  }

  async handle(event: AgentEvent): Promise<void> {
    this.size.count(event);
    switch (event.type) {
      case "text":
        await this.writeText(event.delta);
        break;
      case "reasoning":
        await this.writeReasoning(event.delta);
        break;
      case "reasoning.end":
        await this.endReasoning(event.carry);
        break;
      case "step.end":
        this.response.usage = addUsage(this.response.usage, event.usage);
        await this.endStep(event.reason, event.message);
        break;
      case "warning":
        this.warn(event.warning);
        break;
      case "usage":
      case "repair":
        if (event.usage) this.response.usage = addUsage(this.response.usage, event.usage);
        if (event.type === "repair" && event.repair === "step_cut_off") await this.abandonStep();
        break;
      case "compacted":
        if (event.conversation)
          await this.addWhole(
            compactionItem(this.options.secret, {
              tenant: this.record.options.tenant,
              containerId: this.record.options.containerId,
              messages: event.conversation,
            }),
          );
        break;
      case "approval":
        await this.record.saveHandle(event.approvalId, this.step, event.call.carry);
        await this.addWhole(approvalItem(event.approvalId, event.call, event.action));
        break;
      case "call":
        await this.startCall(event.call, event.action, event.approvalId);
        break;
      case "command.output":
        if (this.open) this.send([outputDelta(this.open, this.index, event.index, event.stream, event.text)]);
        return;
      case "command.end":
        // A slow reader is not waited for until the call has ended, because other calls may be queued behind it.
        await this.endCommand(event.index, event.output);
        return this.size.check();
      case "call.end":
        await this.endCall(event.result);
        break;
    }
    this.size.check();
    await this.record.saveEventsIfMany();
    if (this.options.sink) await unlessAborted(this.options.sink.drained(), this.options.signal);
  }

  /** Resolves with the error that the response failed with, if any: storing its ending can itself be the failure. */
  async finish(outcome: TurnEnding | ApiError): Promise<ApiError | undefined> {
    try {
      await this.closeCutOffItem();
      await this.record.finish(this.conclude(outcome));
    } catch (error) {
      outcome = toApiError(error);
      const failure = this.conclude(outcome);
      writeWithBackgroundRetry(() => this.record.finish(failure)).catch(() => {});
    }
    for (const event of this.conclude(outcome)) this.options.sink?.send(event);
    return outcome instanceof ApiError && this.response.error ? outcome : undefined;
  }

  /** Tells the client that the response is left, unfinished, for the next server. */
  suspend(): ApiError {
    const error = errors.suspended(this.response.id);
    if (!this.response.background) this.send([{ type: "error", error: error.body }]);
    return error;
  }

  private conclude(outcome: TurnEnding | ApiError): StreamEvent[] {
    const { response } = this;
    setEnding(response, outcome);
    const error = outcome instanceof ApiError ? outcome.body : undefined;
    return numbered(ending(presentResponse(response, this.options.include), error), this.sequence);
  }

  private warn(found: Warning): void {
    const earlier = this.response.warnings ?? [];
    if (earlier.length >= MAX_WARNINGS || earlier.some(({ message }) => message === found.message)) return;
    this.response.warnings = [...earlier, found];
    this.options.onWarning(found);
  }

  private async writeText(delta: string): Promise<void> {
    this.blank += delta;
    if (this.open?.type !== "message" && delta.trim() === "") return;
    const message = await this.openMessage();
    partOf(message).text += this.blank;
    this.send([textDelta(message, this.index, this.blank)]);
    this.blank = "";
  }

  private async openMessage(): Promise<ItemOf<"message">> {
    if (this.open?.type === "message") return this.open;
    this.stepHasMessage = true;
    return this.start({
      id: newId("message"),
      type: "message",
      role: "assistant",
      status: "in_progress",
      content: [textPart("")],
    });
  }

  private async writeReasoning(delta: string): Promise<void> {
    const summary = [{ type: "summary_text" as const, text: "" }];
    const item =
      this.open?.type === "reasoning"
        ? this.open
        : await this.start({ id: newId("reasoning"), type: "reasoning", summary });
    if (item.summary[0]) item.summary[0].text += delta;
    this.send([textDelta(item, this.index, delta)]);
  }

  private async endReasoning(carry: ProviderState | undefined): Promise<void> {
    if (this.open?.type !== "reasoning" && !carry) return;
    const item: ItemOf<"reasoning"> =
      this.open?.type === "reasoning"
        ? this.open
        : await this.start({ id: newId("reasoning"), type: "reasoning", summary: [] });
    if (carry) item.encrypted_content = seal(this.options.secret, carry);
    await this.close();
  }

  private async endStep(reason: FinishReason, { calls, phase }: AssistantMessage): Promise<void> {
    const isLast = calls.length === 0;
    this.blank = "";
    this.step = randomHex(16);
    // The Agents SDKs ask again and again if a completed response has no message.
    if (isLast && reason === "stop" && !this.stepHasMessage) await this.openMessage();
    this.stepHasMessage = false;
    if (this.open?.type === "message" && phase) this.open.phase = phase;
    await this.close(reason === "stop" ? "completed" : "incomplete");
    if (!isLast) await this.record.saveProgress();
  }

  /** An item that a stream has announced cannot be taken back. A message is emptied, so that it is no part of the answer. */
  private abandonStep(): Promise<void> {
    this.stepHasMessage = false;
    this.blank = "";
    if (this.open?.type === "message") {
      partOf(this.open).text = "";
      this.warn(warnings.stepTakenAgain());
    }
    return this.close("incomplete");
  }

  private async startCall(call: ToolCall, action: Action, approvalId: string | undefined): Promise<void> {
    const item = callItem(call, action, approvalId);
    await this.record.saveHandle(
      "call_id" in item ? item.call_id : item.id,
      this.step,
      packCall(this.options.secret, call, item),
    );
    await this.start(item);
    if (action.type === "code" || action.type === "mcp") return this.record.saveLastItem();
    await this.close();
    if (action.type !== "shell") return;
    const max_output_length = action.shell.max_output_length ?? null;
    await this.start({
      id: newId("shell_call_output"),
      type: "shell_call_output",
      status: "in_progress",
      call_id: call.id,
      max_output_length,
      output: [],
    });
    await this.record.saveLastItem();
  }

  private async endCommand(command: number, output: CommandOutput): Promise<void> {
    if (this.open?.type !== "shell_call_output") return;
    this.open.output.push(output);
    await (command === 0 ? this.record.saveLastItem() : this.record.saveCommandOutput(this.open.id, command, output));
    this.send([outputDone(this.open, this.index, command, output)]);
  }

  private async endCall({ codeOutput, mcpOutcome }: ToolResult): Promise<void> {
    if (this.open?.type === "code_interpreter_call") this.open.outputs = codeOutput ?? [];
    if (this.open?.type === "mcp_call") Object.assign(this.open, mcpOutcome);
    await this.close();
  }

  private async closeCutOffItem(): Promise<void> {
    const item = this.open && cutShort(this.response.output);
    if (item?.type === "shell_call_output" && this.open?.type === "shell_call_output") {
      const reported = this.open.output.length;
      this.send(item.output.map((output, command) => outputDone(item, this.index, command, output)).slice(reported));
      this.open.output = item.output;
    }
    await this.close("incomplete");
  }

  async addWhole(item: Item): Promise<void> {
    await this.start(item);
    await this.close();
  }

  private async start<New extends Item>(item: New): Promise<New> {
    await this.close();
    this.open = item;
    this.response.output.push(item);
    this.send(opening(item, this.index));
    return item;
  }

  private async close(status: "completed" | "incomplete" = "completed"): Promise<void> {
    const item = this.open;
    if (!item) return;
    this.open = undefined;
    if (hasStatus(item)) item.status = status;
    if (item.type === "mcp_call" && item.error) item.status = "failed";
    if (item.type === "message") {
      const { annotations, warning } = await this.options.cite(partOf(item).text);
      partOf(item).annotations = [...annotations];
      if (warning) this.warn(warning);
      await this.record.saveHandle(item.id, this.step);
    }
    await this.record.saveLastItem();
    this.send(closing(present(item, this.options.include), this.index));
  }

  private send(events: Iterable<ResponseEvent>): void {
    if (!this.options.sink) return;
    for (const event of numbered(events, this.sequence)) {
      this.sequence++;
      this.record.addEvent(event);
      this.options.sink.send(event);
    }
  }
}
