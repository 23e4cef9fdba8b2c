import { createReadStream } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { codeOf } from "../util/errors.js";
import type { TurnRecord } from "./record.js";

export interface TurnLine {
  file: string;
  /** Counted from 1. */
  number: number;
  raw: string;
  /** With all its fields, known or not. A newer Shellyard may write other types. */
  record?: TurnRecord;
  /** `torn`: a record that was cut off. `noise`: text that is no record, alone or around one. */
  flaw?: "torn" | "noise";
}

const NEWLINE = 10;

function toRecord(json: string): TurnRecord | undefined {
  try {
    const value = JSON.parse(json);
    return [value?.type, value?.session, value?.time].every((field) => typeof field === "string") ? value : undefined;
  } catch {
    return undefined;
  }
}

export function parseLine(raw: string): Pick<TurnLine, "raw" | "record" | "flaw"> {
  const clean = toRecord(raw.trim());
  if (clean) return { raw, record: clean };
  const text = stripVTControlCharacters(raw).trim();
  const record = toRecord(text.slice(Math.max(0, text.lastIndexOf('{"v":')), text.lastIndexOf("}") + 1));
  return record ? { raw, record, flaw: "noise" } : { raw, flaw: text.startsWith("{") ? "torn" : "noise" };
}

/** Reads one file, and can go on from where it stopped. */
export class FileReader {
  offset = 0;
  private number = 0;
  private unfinished: Buffer[] = [];

  /** With `needle`, only the lines that hold it are read. */
  constructor(
    private readonly file: string,
    private readonly needle?: Buffer,
  ) {}

  /** A last line with no newline is held back unless the file `isComplete`, as it may still be being written. */
  async *read(isComplete: boolean): AsyncGenerator<TurnLine> {
    try {
      for await (const chunk of createReadStream(this.file, { start: this.offset }) as AsyncIterable<Buffer>) {
        this.offset += chunk.length;
        let start = 0;
        for (let end = chunk.indexOf(NEWLINE); end >= 0; start = end + 1, end = chunk.indexOf(NEWLINE, start)) {
          yield* this.finishLine(chunk.subarray(start, end));
        }
        if (start < chunk.length) this.unfinished.push(chunk.subarray(start));
      }
    } catch (error) {
      // Retention may have deleted it since it was listed.
      if (codeOf(error) !== "ENOENT") throw error;
    }
    if (isComplete && this.unfinished.length > 0) yield* this.finishLine(Buffer.alloc(0));
  }

  private *finishLine(end: Buffer): Generator<TurnLine> {
    const line = this.unfinished.length > 0 ? Buffer.concat([...this.unfinished.splice(0), end]) : end;
    this.number++;
    const raw = !this.needle || line.includes(this.needle) ? line.toString() : "";
    if (raw.trim()) yield { file: this.file, number: this.number, ...parseLine(raw) };
  }
}
