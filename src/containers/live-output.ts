import type { OutputDelta } from "../protocol/live-feed.js";
import type { TurnRecord } from "../turn-log/record.js";

/** The most that is buffered between two reads. The output of a command that prints more is shown when it ends. */
const MAX_CHARACTERS = 1 << 18;
const REST_COMES_LATER = "[the rest is shown when the command ends]\n";

interface Held {
  delta: OutputDelta;
  isStopped: boolean;
}

/** Buffers the output of a container's running commands. It shows nothing that the turn log would leave out or mask. */
export class LiveOutput {
  private readonly held = new Map<string, Held>();
  private readonly shownCalls = new Set<string>();
  private readonly unstoredResponses = new Set<string | undefined>();

  constructor(private readonly redact: (text: string) => string) {}

  add(delta: OutputDelta): void {
    const key = `${delta.call}-${delta.index}-${delta.stream}`;
    const held = this.held.get(key) ?? { delta: { ...delta, text: "" }, isStopped: false };
    this.held.set(key, held);
    if (held.isStopped) return;
    const text = held.delta.text + delta.text;
    // A private key spans several lines, and can be masked only as a whole.
    held.isStopped = text.length > MAX_CHARACTERS || text.includes("PRIVATE KEY");
    held.delta.text = held.isStopped ? REST_COMES_LATER : text;
  }

  /** Call it with every record of the container. */
  learn(record: TurnRecord): void {
    if (record.type === "input" && !record.items) this.unstoredResponses.add(record.response);
    if (record.type === "ending") this.unstoredResponses.delete(record.response);
    if (record.type === "command" && !this.unstoredResponses.has(record.response)) this.shownCalls.add(record.call);
    if (record.type !== "result") return;
    for (const stream of ["stdout", "stderr"]) this.held.delete(`${record.call}-${record.index}-${stream}`);
  }

  /** Yields whole lines only, since half of a secret would not be masked. */
  *take(): Generator<OutputDelta> {
    for (const { delta } of this.held.values()) {
      const end = Math.max(delta.text.lastIndexOf("\n"), delta.text.lastIndexOf("\r")) + 1;
      if (end === 0 || !this.shownCalls.has(delta.call)) continue;
      const lines = delta.text.slice(0, end);
      delta.text = delta.text.slice(end);
      yield { ...delta, text: this.redact(lines) };
    }
  }
}
