import { createReadStream } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { codeOf } from "../protocol/errors.js";
import { agentDataDirs, turnLogFiles } from "./files.js";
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

const POLL_MS = 200;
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
class FileReader {
  private offset = 0;
  private number = 0;
  private unfinished: Buffer[] = [];

  constructor(private readonly file: string) {}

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
    const raw = Buffer.concat([...this.unfinished.splice(0), end]).toString();
    this.number++;
    if (raw.trim()) yield { file: this.file, number: this.number, ...parseLine(raw) };
  }
}

/**
 * Every line of an installation's log, oldest first, and then of its agents' logs. With `follow`, it waits for more
 * until that signal fires.
 */
export async function* readTurnLog(
  dataDir: string,
  follow?: AbortSignal,
  { onlyNew = false } = {},
): AsyncGenerator<TurnLine> {
  const readers = new Map<string, FileReader>();
  let skips = onlyNew;
  do {
    for (const files of [dataDir, ...agentDataDirs(dataDir)].map(turnLogFiles)) {
      for (const file of files) {
        const reader = readers.get(file) ?? new FileReader(file);
        readers.set(file, reader);
        for await (const line of reader.read(!follow || file !== files.at(-1))) if (!skips) yield line;
      }
    }
    skips = false;
    if (follow) await sleep(POLL_MS);
  } while (follow && !follow.aborted);
}
