import { StringDecoder } from "node:string_decoder";
import { type StreamName, TAIL_LENGTH } from "../../channel/messages.js";

const HIGH_SURROGATE = /[\ud800-\udbff]/;

const isHighSurrogate = (unit: number): boolean => unit >> 10 === 0x36;

function countCharacters(text: string): number {
  if (!HIGH_SURROGATE.test(text)) return text.length;
  let count = text.length;
  for (let index = 0; index < text.length; index++) if (isHighSurrogate(text.charCodeAt(index))) count--;
  return count;
}

function firstCharacters(text: string, count: number): string {
  let end = 0;
  for (let left = count; left > 0 && end < text.length; left--) end += isHighSurrogate(text.charCodeAt(end)) ? 2 : 1;
  return text.slice(0, end);
}

function lastCharacters(text: string, count: number): string {
  let start = text.length;
  for (let left = count; left > 0 && start > 0; left--) start -= isHighSurrogate(text.charCodeAt(start - 2)) ? 2 : 1;
  return text.slice(start);
}

/** One stream's text, of which only both ends are kept. */
class HeadAndTail {
  readonly decoder = new StringDecoder("utf8");
  length = 0;
  /** How much has been sent live, in UTF-16 units. */
  sent = 0;
  private head = "";
  private tail = "";
  /** For watchers. It has no gap, whatever the cap, since one could cut a secret so that it is not masked. */
  private recent = "";

  constructor(private readonly keep: number) {}

  add(text: string): void {
    const head = firstCharacters(text, this.keep - this.length);
    this.head += head;
    this.tail += text.slice(head.length);
    this.length += countCharacters(text);
    this.recent = text.length >= TAIL_LENGTH ? text : this.recent + text;
    if (this.recent.length > 2 * TAIL_LENGTH) this.recent = this.latest;
    // A character takes up to two units. Trimming only at twice the need keeps the cost linear.
    if (this.tail.length > 4 * this.keep) this.tail = this.tail.slice(-2 * this.keep);
  }

  get latest(): string {
    return this.recent.slice(-TAIL_LENGTH);
  }

  cutTo(allowance: number): string {
    const kept = this.head + this.tail;
    if (this.length <= allowance) return kept;
    const marker = `\n[... ${this.length - allowance} characters omitted ...]\n`;
    return firstCharacters(kept, Math.ceil(allowance / 2)) + marker + lastCharacters(kept, Math.floor(allowance / 2));
  }
}

/**
 * Decodes a command's output and holds stdout plus stderr to `limit` characters (code points), in bounded memory.
 * stdout and stderr each get at least half of the limit. The first quarter is always kept, so it can be streamed at
 * once.
 */
export class CappedOutput {
  private readonly streams: Record<StreamName, HeadAndTail>;

  constructor(
    private readonly limit: number,
    private readonly emit: (stream: StreamName, text: string) => void,
  ) {
    const keep = Math.ceil(limit / 2);
    this.streams = { stdout: new HeadAndTail(keep), stderr: new HeadAndTail(keep) };
  }

  write(name: StreamName, bytes: Buffer): void {
    const stream = this.streams[name];
    const text = stream.decoder.write(bytes);
    const live = firstCharacters(text, Math.floor(this.limit / 4) - stream.length);
    stream.add(text);
    stream.sent += live.length;
    if (live) this.emit(name, live);
  }

  /** The end of what a stream has so far. */
  tail(name: StreamName): string {
    return this.streams[name].latest;
  }

  end(): void {
    const { stdout, stderr } = this.streams;
    for (const stream of [stdout, stderr]) stream.add(stream.decoder.end());
    const forStderr = Math.min(stderr.length, Math.max(Math.floor(this.limit / 2), this.limit - stdout.length));
    this.emitRest("stdout", this.limit - forStderr);
    this.emitRest("stderr", forStderr);
  }

  private emitRest(name: StreamName, allowance: number): void {
    const rest = this.streams[name].cutTo(allowance).slice(this.streams[name].sent);
    if (rest) this.emit(name, rest);
  }
}
