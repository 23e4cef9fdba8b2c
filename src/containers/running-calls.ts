import type { StreamName } from "../channel/messages.js";
import type { OutputDelta } from "../protocol/watching.js";

/** One stream of the command that a call is running. */
export interface RunningOutput {
  /** What has been streamed so far. */
  delta: OutputDelta;
  /** Asks the sandbox for the end of all that the command has printed. */
  readTail(): Promise<string>;
}

interface RunningCall {
  stop(reason: unknown): void;
  output: Partial<Record<StreamName, RunningOutput>>;
}

/** The calls that run in one container, for an operator who comes to look at one or to stop it. */
export class RunningCalls {
  private readonly byId = new Map<string, RunningCall>();

  /** Returns the function that removes the call. */
  add(id: string, stop: RunningCall["stop"]): () => void {
    this.byId.set(id, { stop, output: {} });
    return () => this.byId.delete(id);
  }

  /** Returns false if no such call is running. */
  stop(id: string, reason: unknown): boolean {
    this.byId.get(id)?.stop(reason);
    return this.byId.has(id);
  }

  addOutput({ delta, readTail }: RunningOutput): void {
    const output = this.byId.get(delta.call)?.output ?? {};
    const earlier = output[delta.stream]?.delta;
    const text = earlier?.index === delta.index ? earlier.text + delta.text : delta.text;
    output[delta.stream] = { delta: { ...delta, text }, readTail };
  }

  get outputs(): RunningOutput[] {
    return [...this.byId.values()].flatMap(({ output }) => Object.values(output));
  }
}
