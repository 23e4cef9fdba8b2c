import type { OutputDelta } from "../../protocol/watching.js";
import type { TurnRecord } from "../../turn-log/record.js";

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

  add({ is_last, text: added, ...where }: OutputDelta): void {
    const key = `${where.call}-${where.index}-${where.stream}`;
    const held = this.held.get(key) ?? { delta: { ...where, text: "" }, isStopped: false };
    this.held.set(key, held);
    if (held.isStopped) return;
    const text = held.delta.text + added;
    // A private key spans several lines, and can be masked only as a whole.
    const keyAt = text.indexOf("PRIVATE KEY");
    held.isStopped = keyAt >= 0 || Boolean(is_last);
    const wholeLines = () => text.slice(0, text.lastIndexOf("\n", keyAt >= 0 ? keyAt : Infinity) + 1);
    held.delta.text = held.isStopped ? wholeLines() + REST_COMES_LATER : text;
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
