import type { StreamName } from "../channel/messages.js";
import type { OutputDelta } from "../protocol/watching.js";

interface RunningCall {
  stop(reason: unknown): void;
  /** What its current command has printed so far. */
  output: Partial<Record<StreamName, OutputDelta>>;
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

  addOutput(delta: OutputDelta): void {
    const output = this.byId.get(delta.call)?.output ?? {};
    const earlier = output[delta.stream];
    output[delta.stream] = earlier?.index === delta.index ? { ...delta, text: earlier.text + delta.text } : delta;
  }

  get outputSoFar(): OutputDelta[] {
    return [...this.byId.values()].flatMap(({ output }) => Object.values(output));
  }
}
