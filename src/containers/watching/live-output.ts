import type { OutputDelta, OutputTail } from "../../protocol/watching.js";
import type { TurnRecord } from "../../turn-log/record.js";
import type { RunningOutput } from "../running-calls.js";

const REST_COMES_LATER = "[the rest is shown when the command ends]\n";
/** A private key spans several lines, and can be masked only as a whole. */
const KEY_MARKER = "PRIVATE KEY";

/** Half of a secret would not be masked, so only whole lines are shown. A progress bar ends its lines with a return. */
const wholeLines = (text: string): string =>
  text.slice(0, Math.max(text.lastIndexOf("\n"), text.lastIndexOf("\r")) + 1);

const keyOf = ({ call, index, stream }: Pick<OutputDelta, "call" | "index" | "stream">): string =>
  `${call}-${index}-${stream}`;

interface Held {
  delta: OutputDelta;
  isStopped: boolean;
  lastTail?: string;
}

/** Buffers the output of a container's running commands. It shows nothing that the turn log would leave out or mask. */
export class LiveOutput {
  private readonly held = new Map<string, Held>();
  private readonly shownCalls = new Set<string>();
  private readonly unstoredResponses = new Set<string | undefined>();

  constructor(private readonly redact: (text: string) => string) {}

  add({ is_last, text: added, ...where }: OutputDelta): void {
    const key = keyOf(where);
    const held = this.held.get(key) ?? { delta: { ...where, text: "" }, isStopped: false };
    this.held.set(key, held);
    if (held.isStopped) return;
    const text = held.delta.text + added;
    const [beforeKey = ""] = text.split(KEY_MARKER, 1);
    held.isStopped = beforeKey !== text || Boolean(is_last);
    held.delta.text = held.isStopped ? wholeLines(beforeKey).replace(/\r$/, "\n") + REST_COMES_LATER : text;
  }

  /** Call it with every record of the container. */
  learn(record: TurnRecord): void {
    if (record.type === "input" && !record.items) this.unstoredResponses.add(record.response);
    if (record.type === "ending") this.unstoredResponses.delete(record.response);
    if (record.type === "command" && !this.unstoredResponses.has(record.response)) this.shownCalls.add(record.call);
    if (record.type !== "result") return;
    for (const stream of ["stdout", "stderr"] as const) this.held.delete(keyOf({ ...record, stream }));
  }

  *take(): Generator<OutputDelta> {
    for (const { delta } of this.held.values()) {
      const lines = wholeLines(delta.text);
      if (!lines || !this.shownCalls.has(delta.call)) continue;
      delta.text = delta.text.slice(lines.length);
      yield { ...delta, text: this.redact(lines) };
    }
  }

  /** Yields the latest lines of each output whose streaming has stopped, if they have changed. */
  async *takeTails(outputs: RunningOutput[]): AsyncGenerator<OutputTail> {
    for (const { delta, readTail } of outputs) {
      const { call, index, stream } = delta;
      const held = this.held.get(keyOf(delta));
      if (!held || !delta.is_last || !this.shownCalls.has(call)) continue;
      // The sandbox of an older Shellyard has no tails.
      const tail = await readTail().catch(() => "");
      if (tail === held.lastTail || tail.includes(KEY_MARKER)) continue;
      held.lastTail = tail;
      const text = this.redact(wholeLines(tail).replace(/^[^\r\n]*[\r\n]/, ""));
      if (text) yield { type: "output_tail", call, index, stream, text };
    }
  }
}
