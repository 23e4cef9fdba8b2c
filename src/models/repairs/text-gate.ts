import type { ModelEvent } from "../model.js";
import { MAX_START_LENGTH, type WrittenCalls } from "./written-calls.js";

const FIRST_CHARACTER_OF_A_CALL = /[<[{`]/;

/** Lets text through as it arrives, until it may be a call. What follows is held until the answer is known as a whole. */
export class TextGate {
  hasPassedText = false;
  private held = "";
  private isShut = false;

  /** `separator` goes before the first text. */
  constructor(
    private readonly calls: WrittenCalls,
    private readonly separator: string,
  ) {}

  *pass(delta: string): Generator<ModelEvent> {
    this.held += delta;
    if (this.isShut) return;
    const start = this.calls.indexIn(this.held);
    this.isShut = start >= 0;
    yield* this.release(this.isShut ? start : this.firstDoubt());
  }

  /** Lets through all that is held. */
  *open(): Generator<ModelEvent> {
    yield* this.release(this.held.length);
  }

  /** Returns the first place at which a call may yet turn out to begin. */
  private firstDoubt(): number {
    const { held } = this;
    if (!this.hasPassedText && held.length < MAX_START_LENGTH && this.calls.mayBegin(held)) return 0;
    const tail = held.slice(-MAX_START_LENGTH);
    const index = tail.search(FIRST_CHARACTER_OF_A_CALL);
    return index < 0 ? held.length : held.length - tail.length + index;
  }

  private *release(length: number): Generator<ModelEvent> {
    const text = this.held.slice(0, length);
    if (!text) return;
    this.held = this.held.slice(length);
    const delta = this.hasPassedText ? text : this.separator + text;
    this.hasPassedText = true;
    yield { type: "text", delta };
  }
}
