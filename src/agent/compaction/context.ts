import {
  type Message,
  type Model,
  replacePictures,
  type ToolCall,
  type ToolDefinition,
  textContent,
} from "../../models/model.js";
import { type Warning, warnings } from "../../protocol/warnings.js";
import type { CompactionStage } from "../../settings/compaction.js";
import { sum } from "../../util/sum.js";
import type { Emit } from "../events.js";
import { filterOutput } from "../output-filter.js";
import type { CutPoints } from "./cut-points.js";
import { Excess } from "./excess.js";
import { addMessage, countGroupTokens, type Group, toGroups } from "./groups.js";
import { countPictures, keepLatestPictures, PICTURE_REMOVED } from "./pictures.js";
import { fitGroup } from "./shrink.js";
import { runStage, type StageInputs } from "./strategies.js";
import { summarizeWith } from "./summarizer.js";
import { countMessageTokens, countTextTokens } from "./tokens.js";

export interface ContextOptions {
  model: Model;
  /** What comes before the conversation in every prompt, and is no part of it. */
  preamble: Message[];
  tools: ToolDefinition[];
  /** Empty for no compaction at all. */
  pipeline: CompactionStage[];
  cutPoints: CutPoints;
  /** Set if the oldest messages have been left out already. */
  hasDropped?: boolean;
  window: number;
  /** False if `window` is only assumed. */
  isWindowKnown?: boolean;
  maxOutputTokens?: number | undefined;
  /** The client's own threshold. Past it the conversation is summarized, and the client is given the result. */
  threshold?: number | undefined;
  /** The most pictures from the sandbox that a prompt holds. */
  maxPictures?: number;
  /** Applied to each result on its way to the model. */
  filter?: ((text: string) => string) | undefined;
}

/** No single step may take more of the budget, or one long output would push out all that came before it. */
const STEP_SHARE = 0.45;
const MAX_RESERVED_FOR_OUTPUT = 16_384;
/**
 * The upstream's count may be this many times our estimate. Any more is taken for a fixed cost that we cannot see, such
 * as a PDF.
 */
const MAX_MISCOUNT = 2;
const MAX_OVERESTIMATE = 1.2;
const AFTER_OVERFLOW = 0.5;

const DROPPED_NOTE: Message = {
  role: "system",
  content: textContent("Some earlier steps are not shown, to fit the context. What they did is still in effect."),
};

/**
 * What the model is shown of a conversation. It holds only that, so a step costs the same however long the turn has
 * been. The whole conversation is in the store.
 */
export class Context {
  private groups: Group[];
  private readonly fixedTokens: number;
  /** The tokens that the whole prompt may take, by our own estimate. */
  private room: number;
  /** The tokens that the whole prompt may take, as the upstream counts them. */
  private fullRoom: number;
  private hasDropped: boolean;
  private hasHadPictures = false;

  constructor(
    messages: Message[],
    private readonly options: ContextOptions,
  ) {
    const { preamble, tools, window, maxOutputTokens = MAX_RESERVED_FOR_OUTPUT } = options;
    this.groups = toGroups(messages.map((message) => filterOutput(message, this.options.filter)));
    this.fixedTokens =
      sum([...preamble, DROPPED_NOTE].map(countMessageTokens)) + countTextTokens(JSON.stringify(tools));
    this.fullRoom = window - Math.min(maxOutputTokens, MAX_RESERVED_FOR_OUTPUT, window / 4);
    this.room = this.fullRoom;
    this.hasDropped = options.hasDropped ?? false;
  }

  get prompt(): Message[] {
    return [...(this.hasDropped ? [DROPPED_NOTE] : []), ...this.options.preamble, ...this.conversation];
  }

  private get conversation(): Message[] {
    const all: Message[] = [];
    for (const { messages } of this.groups) for (const message of messages) all.push(message);
    return all;
  }

  private get tokens(): number {
    return this.fixedTokens + countGroupTokens(this.groups);
  }

  /** The most output to ask for. vLLM refuses a limit that the window cannot hold beside the prompt. */
  get roomForAnswer(): number {
    const { window, isWindowKnown } = this.options;
    if (!isWindowKnown) return Infinity;
    // The estimate is on the high side, so what was reserved for the answer is there in any case.
    return Math.floor(Math.max(window - this.tokens, Math.min(MAX_RESERVED_FOR_OUTPUT, window / 4), 1));
  }

  /** Returns a warning if the prompt cannot have fitted. Ollama takes such a prompt, and drops its start. */
  checkWindow(): Warning | undefined {
    const { window, isWindowKnown } = this.options;
    return isWindowKnown && this.tokens > window * MAX_OVERESTIMATE ? warnings.promptOverWindow(window) : undefined;
  }

  add(message: Message): void {
    addMessage(this.groups, filterOutput(message, this.options.filter));
    this.hasHadPictures ||= countPictures([message]) > 0;
  }

  /** Adds calls that have been approved. If the step that made them also had text, the calls join that message. */
  addApproved(calls: ToolCall[]): void {
    const [said] = (this.groups.at(-1)?.kind === "answer" && this.groups.pop()?.messages) || [];
    this.add({ text: "", reasoning: [], ...said, role: "assistant", calls });
  }

  /** Learns from the upstream's own count of the last prompt, if that was above our estimate. */
  calibrate(inputTokens: number): void {
    // In a short prompt the chat template's own tokens outweigh the text.
    if (inputTokens < this.options.window / 4) return;
    const ratio = Math.min(Math.max(1, inputTokens / this.tokens), MAX_MISCOUNT);
    const unseen = Math.max(0, inputTokens - this.tokens * ratio);
    this.room = (this.fullRoom - unseen) / ratio;
  }

  /**
   * Lowers the budget after the upstream has refused a prompt as too long. Returns whether a shorter one can be tried.
   */
  tighten(): boolean {
    this.room = Math.min(this.room, this.fixedTokens + countGroupTokens(this.groups) * AFTER_OVERFLOW);
    this.fullRoom = this.room;
    return this.options.pipeline.length > 0 && this.groups.some(({ pinned }) => !pinned);
  }

  /** Shortens the conversation if it has to. Call it before each model call. */
  async compact(emit: Emit, signal: AbortSignal): Promise<void> {
    const { model, pipeline, cutPoints, threshold } = this.options;
    const tokensBefore = this.tokens;
    const budget = Math.max(0, this.room - this.fixedTokens);
    const inputs: StageInputs = {
      budget,
      cutPoints,
      async summarize(groups) {
        // A summary that fails must not fail the turn: the stages after it still make room.
        const summary = await summarizeWith(model, groups, budget, signal).catch(() => signal.throwIfAborted());
        if (summary) await emit({ type: "usage", usage: summary.usage });
        return summary?.text;
      },
    };

    if (this.hasHadPictures) this.removeOldPictures(budget);
    if (pipeline.length > 0) {
      this.groups = this.groups.map((group) => (group.kind === "calls" ? fitGroup(group, budget * STEP_SHARE) : group));
    }
    const unsummarized = this.groups;
    if (threshold) {
      const when = { tokens: Math.max(0, threshold - this.fixedTokens) };
      this.groups = await runStage(this.groups, { strategy: "summarize", when, keep: 1 }, inputs);
    }
    const isForClient = this.groups !== unsummarized;
    if (pipeline.length > 0) await this.runPipeline(inputs);

    if (this.tokens === tokensBefore) return;
    await emit({
      type: "compacted",
      tokensBefore,
      tokensAfter: this.tokens,
      conversation: isForClient
        ? this.conversation.map((message) => replacePictures(message, PICTURE_REMOVED))
        : undefined,
    });
  }

  /** Pictures go before any text does. Those of the newest step stay, since the model has not seen them yet. */
  private removeOldPictures(budget: number): void {
    const { pipeline, threshold = Infinity, maxPictures = Infinity } = this.options;
    const whole = this.groups.filter(({ digested }) => !digested);
    const isCutDue =
      this.tokens > Math.min(threshold, this.room) ||
      pipeline.some(({ when }) => new Excess(whole, { tokens: when.tokens }, budget).remains);
    const unseen = countPictures(this.groups.at(-1)?.messages ?? []);
    this.groups = keepLatestPictures(this.groups, Math.min(maxPictures, isCutDue ? unseen : Infinity));
  }

  /**
   * Runs the configured stages, and then cuts whatever is still too long. Only pinned messages can keep a prompt from
   * fitting.
   */
  private async runPipeline(inputs: StageInputs): Promise<void> {
    for (const stage of [
      ...this.options.pipeline,
      { strategy: "truncate", when: { tokens: "100%" }, keep: 1 } as const,
    ]) {
      const count = this.groups.length;
      this.groups = await runStage(this.groups, stage, inputs);
      this.hasDropped ||= stage.strategy !== "summarize" && this.groups.length < count;
    }
    const newest = this.groups.at(-1);
    const over = countGroupTokens(this.groups) - inputs.budget;
    if (newest && !newest.pinned && over > 0) this.groups.splice(-1, 1, fitGroup(newest, newest.tokens - over));
  }
}
