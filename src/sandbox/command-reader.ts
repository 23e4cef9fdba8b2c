import { StringDecoder } from "node:string_decoder";
import { FrameDecoder, FrameKind } from "../channel/frames.js";
import type { StreamName } from "../channel/messages.js";
import { type CommandOutput, type CommandResult, noteLine } from "../protocol/exec.js";
import type { AnswerReader } from "./command-streams.js";
import { brokenReply, commandEnding, MAX_SMALL_REPLY_BYTES, parseReply } from "./replies.js";

export type OutputListener = (stream: StreamName, text: string) => void;

export interface ReaderHooks {
  onOutput: OutputListener;
  /** Asked before each piece of output is kept. */
  hasRoom?: (bytes: number) => boolean;
  /** Returns the server's own notes on a result, which follow the supervisor's. */
  explain?: (output: CommandOutput) => string[];
  /** Is given the names under which the command's pictures can be taken. */
  onPictures?: (names: string[]) => void;
}

const ROOM_FOR_MARKERS = 200;

/** Collects one command's result. After a lost channel the supervisor starts over, and what was seen is skipped. */
export class CommandReader {
  private readonly text = { stdout: "", stderr: "" };
  private readonly seen = { stdout: 0, stderr: 0 };
  private dropped = 0;

  constructor(
    private readonly maxOutputLength: number,
    private readonly hooks: ReaderHooks,
  ) {}

  async read(exchange: (read: AnswerReader) => Promise<void>): Promise<CommandResult> {
    const frames = new FrameDecoder();
    const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
    const toSkip = { ...this.seen };
    const ending: Buffer[] = [];
    let endingBytes = 0;

    await exchange((chunk) => {
      let isWhole = false;
      for (const [kind, piece] of frames.decode(chunk)) {
        if (isWhole) throw brokenReply();
        if (kind === FrameKind.ending) {
          endingBytes += piece.length;
          ending.push(piece);
          isWhole = frames.isBetweenFrames;
        } else {
          // The stream stays open after an answer, so a misread length would be waited for until the timeout.
          if (kind !== FrameKind.stdout && kind !== FrameKind.stderr) throw brokenReply();
          const stream = kind === FrameKind.stdout ? "stdout" : "stderr";
          const text = decoders[stream].write(piece);
          this.receive(stream, text.slice(toSkip[stream]));
          toSkip[stream] = Math.max(0, toSkip[stream] - text.length);
        }
        // A character is up to two UTF-16 units.
        const overCap = this.seen.stdout + this.seen.stderr > 2 * this.maxOutputLength + ROOM_FOR_MARKERS;
        if (overCap || endingBytes > MAX_SMALL_REPLY_BYTES) throw brokenReply();
      }
      if (isWhole && !frames.isBetweenFrames) throw brokenReply();
      return isWhole;
    });

    const { outcome, durationMs, notes, pictures } = parseReply(ending, commandEnding);
    if (pictures) this.hooks.onPictures?.(pictures);
    notes.push(...(this.hooks.explain?.({ ...this.text, outcome }) ?? []));
    if (this.dropped > 0)
      notes.push(
        `The last ${this.dropped} characters of output were dropped: the server was short of memory (request_memory).`,
      );
    this.add("stderr", noteLine(this.text.stderr, notes));
    return { ...this.text, outcome, duration_ms: durationMs };
  }

  private receive(stream: StreamName, text: string): void {
    this.seen[stream] += text.length;
    if (this.dropped === 0 && (this.hooks.hasRoom?.(text.length) ?? true)) this.add(stream, text);
    else this.dropped += text.length;
  }

  private add(stream: StreamName, text: string): void {
    if (!text) return;
    this.text[stream] += text;
    this.hooks.onOutput(stream, text);
  }
}
