import { type Message, type Model, type ModelEvent, textOf } from "../model.js";

interface Tags {
  open: string;
  close: string;
  /** Prompts also ask for these tags, and their authors then want them in the answer. */
  mayBeAskedFor?: true;
}

const THINK: Tags = { open: "<think>", close: "</think>" };
const TAGS: Tags[] = [
  THINK,
  { open: "[THINK]", close: "[/THINK]" },
  { open: "◁think▷", close: "◁/think▷" },
  { open: "<seed:think>", close: "</seed:think>" },
  { open: "<|channel>thought", close: "<channel|>" },
  { open: "<|channel|>analysis<|message|>", close: "<|end|><|start|>assistant<|channel|>final<|message|>" },
  ...["thinking", "thought", "reasoning"].map(
    (name): Tags => ({ open: `<${name}>`, close: `</${name}>`, mayBeAskedFor: true }),
  ),
];
const FIRST_TAGS = [...TAGS.map(({ open }) => open), THINK.close];
/** A tag that ends a thought, and is not only being talked about. */
const LONE_CLOSE = /(?<![`"']|[^.!?] )<\/think>/;
/** Enough of the text to see a closing tag and the two characters before it. */
const TAIL_LENGTH = THINK.close.length + 1;

/**
 * Turns thoughts that a server leaves at the start of the text into reasoning. Some chat templates write the opening tag
 * themselves, and then only the closing one shows that the text was a thought. Text is held back for that if nobody is
 * waiting for it, or if the model's last answer had this form.
 */
export function withThinkTagsSplit(model: Model): Model {
  let omitsOpeningTag = false;
  return {
    async *step(request, signal) {
      const splitter = new ThinkSplitter(request.messages, omitsOpeningTag || request.readsWhole === true);
      try {
        for await (const event of model.step(request, signal)) {
          if (event.type === "text") {
            yield* splitter.read(event.delta);
            continue;
          }
          if (event.type === "reasoning") splitter.waitsForClose = false;
          if (event.type === "call" || event.type === "finish") yield* splitter.flush();
          if (event.type === "finish" && event.reason === "stop") omitsOpeningTag = splitter.sawLoneClose;
          yield event;
        }
      } catch (error) {
        yield* splitter.flush();
        throw error;
      }
    },
  };
}

type State =
  /** Nothing but white space, or what may be the first part of a tag, has come. */
  | { type: "start"; blank: string; followsThought: boolean }
  | { type: "thought"; close: string; hasBegun: boolean }
  /** The text has no opening tag, so it is the answer unless a closing tag comes. `tail` is its end. */
  | { type: "untagged"; tail: string; backticks: number }
  | { type: "answer" };

class ThinkSplitter {
  sawLoneClose = false;
  private state: State = { type: "start", blank: "", followsThought: false };
  private held = "";

  constructor(
    private readonly prompt: Message[],
    public waitsForClose: boolean,
  ) {}

  *read(delta: string): Generator<ModelEvent> {
    const { state } = this;
    if (state.type === "start") yield* this.readStart(state, delta);
    else if (state.type === "thought") yield* this.readThought(state, delta);
    else if (state.type === "untagged") yield* this.readUntagged(state, delta);
    else if (delta) yield { type: "text", delta };
  }

  *flush(): Generator<ModelEvent> {
    const { state } = this;
    const held = this.take();
    this.state = { type: "answer" };
    if (state.type !== "thought") return yield* this.read(state.type === "start" && held ? state.blank + held : held);
    if (held) yield { type: "reasoning", delta: held };
    if (held || state.hasBegun) yield { type: "reasoning.end" };
  }

  private *readStart(state: State & { type: "start" }, delta: string): Generator<ModelEvent> {
    const words = this.held ? delta : delta.trimStart();
    if (!state.followsThought) state.blank += delta.slice(0, delta.length - words.length);
    this.held += words;
    if (FIRST_TAGS.some((tag) => tag !== this.held && tag.startsWith(this.held))) return;

    const text = this.take();
    if (state.followsThought) return yield* this.beginAnswer(text);
    const tags = TAGS.find(
      ({ open, mayBeAskedFor }) => text.startsWith(open) && !(mayBeAskedFor && this.isInPrompt(open)),
    );
    if (tags || text.startsWith(THINK.close))
      return yield* this.beginThought(tags ?? THINK, text.slice(tags?.open.length));
    this.state = { type: "untagged", tail: "", backticks: 0 };
    yield* this.read(state.blank + text);
  }

  private *beginAnswer(text: string): Generator<ModelEvent> {
    this.state = { type: "answer" };
    yield* this.read(text);
  }

  private *beginThought({ close }: Tags, text: string): Generator<ModelEvent> {
    yield { type: "repair", repair: "think_tags" };
    this.state = { type: "thought", close, hasBegun: false };
    yield* this.read(text);
  }

  private *readThought(state: State & { type: "thought" }, delta: string): Generator<ModelEvent> {
    const text = state.hasBegun ? this.take() + delta : (this.take() + delta).trimStart();
    const end = text.indexOf(state.close);
    const thought = end < 0 ? withoutStartOf(state.close, text) : text.slice(0, end).trimEnd();
    state.hasBegun ||= thought !== "";
    if (thought) yield { type: "reasoning", delta: thought };
    if (end < 0) {
      this.held = text.slice(thought.length);
      return;
    }
    if (state.hasBegun) yield { type: "reasoning.end" };
    this.state = { type: "start", blank: "", followsThought: true };
    yield* this.read(text.slice(end + state.close.length));
  }

  private *readUntagged(state: State & { type: "untagged" }, delta: string): Generator<ModelEvent> {
    const recent = state.tail + delta;
    state.tail = recent.slice(-TAIL_LENGTH);
    const tagEnd = recent.includes(THINK.close) ? recent.indexOf(THINK.close) : recent.length;
    state.backticks += recent.slice(recent.length - delta.length, tagEnd).split("`").length - 1;
    this.held += delta;
    if (recent.includes(THINK.open) || recent.includes(THINK.close)) {
      const isQuoted = state.backticks % 2 === 1 || recent.includes(THINK.open) || !LONE_CLOSE.test(recent);
      this.sawLoneClose = !isQuoted && !this.isInPrompt(THINK.close);
      if (this.sawLoneClose && this.waitsForClose) return yield* this.beginThought(THINK, this.take());
      return yield* this.flush();
    }
    if (!this.waitsForClose) yield { type: "text", delta: this.take() };
  }

  private take(): string {
    const { held } = this;
    this.held = "";
    return held;
  }

  private isInPrompt(tag: string): boolean {
    return this.prompt.some((message) => message.role !== "assistant" && textOf(message.content).includes(tag));
  }
}

/** Returns a text without the first part of a tag that it may end in. */
function withoutStartOf(tag: string, text: string): string {
  for (let length = tag.length - 1; length > 0; length--)
    if (text.endsWith(tag.slice(0, length))) return text.slice(0, -length);
  return text;
}
