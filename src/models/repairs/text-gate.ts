import type { ModelEvent } from "../model.js";
import { MAX_START_LENGTH, type WrittenCalls } from "./written-calls.js";

const FIRST_CHARACTER_OF_A_CALL = /[<[{`]/;
const MAX_REPEAT_LENGTH = 8192;

/** Lets text through as it arrives, until it may be a call. What follows is held until the answer is known as a whole. */
export class TextGate {
  /** All that was let through. */
  passed = "";
  private held = "";
  private isShut = false;

  /** `spoken` is what an earlier answer to the same request let through. If this one begins with it, it is not repeated. */
  constructor(
    private readonly calls: WrittenCalls,
    private readonly spoken: string,
  ) {}

  *pass(delta: string): Generator<ModelEvent> {
    this.held += delta;
    const mayRepeat = !this.passed && this.held.length < MAX_REPEAT_LENGTH && this.spoken.startsWith(this.held);
    if (this.isShut || mayRepeat) return;
    const start = this.calls.indexIn(this.held);
    this.isShut = start >= 0;
    yield* this.release(this.isShut ? start : this.firstPossibleCallStart());
  }

  /** Lets through all that is held. */
  *open(): Generator<ModelEvent> {
    yield* this.release(this.held.length);
  }

  /** Returns the first place at which a call may yet turn out to begin. */
  private firstPossibleCallStart(): number {
    const { held } = this;
    if (!this.passed && held.length < MAX_START_LENGTH && this.calls.mayBegin(held)) return 0;
    const tail = held.slice(-MAX_START_LENGTH);
    const index = tail.search(FIRST_CHARACTER_OF_A_CALL);
    return index < 0 ? held.length : held.length - tail.length + index;
  }

  private *release(length: number): Generator<ModelEvent> {
    const { passed, spoken } = this;
    const repeats = !passed && spoken !== "" && this.held.startsWith(spoken);
    const text = this.held.slice(0, repeats ? Math.max(length, spoken.length) : length);
    this.held = this.held.slice(text.length);
    this.passed += text;
    const delta = repeats ? text.slice(spoken.length) : text && !passed && spoken ? `\n\n${text}` : text;
    if (delta) yield { type: "text", delta };
  }
}
