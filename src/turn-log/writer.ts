import { EventEmitter } from "node:events";
import { appendFileSync, closeSync, fstatSync, ftruncateSync, mkdirSync, openSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { randomHex } from "../protocol/ids.js";
import { isObject } from "../util/json.js";
import { DAY_MS } from "../util/time.js";
import { turnLogDir, turnLogFiles } from "./files.js";
import { type LogTurn, TURN_LOG_VERSION, type TurnEvent, type TurnScope } from "./record.js";
import type { Redactor } from "./redactor.js";

export interface TurnLogOptions {
  dataDir: string;
  rotateAtBytes: number;
  redactor: Redactor;
}

/** The fields that hold prose or output. All others are redacted as commands are. */
const FREE_TEXT = new Set(["instructions", "text", "reasoning", "arguments", "stdout", "stderr"]);
/** The fields that hold variables, whose values are redacted as prose is. */
const VARIABLES = new Set(["env", "container_env"]);

/** Appends JSON lines. Each start begins a new file. */
export class TurnLog {
  readonly written = new EventEmitter<{ event: [TurnEvent] }>();
  private file: { path: string; fd: number; bytes: number; openedAt: number } | undefined;
  private lastOpenedAt = 0;

  constructor(private readonly options: TurnLogOptions) {}

  for(scope: TurnScope): LogTurn {
    const { redactor } = this.options;
    const redact = (field: string, value: unknown): unknown => {
      if (VARIABLES.has(field) && isObject(value))
        return Object.fromEntries(Object.entries(value).map(([name, text]) => [name, redact("text", text)]));
      if (typeof value !== "string") return value;
      return FREE_TEXT.has(field) ? redactor.redact(value, scope.tenant) : redactor.redactCommand(value);
    };
    return (event) => {
      const head = JSON.stringify({ v: TURN_LOG_VERSION, time: new Date().toISOString(), ...scope });
      this.append(Buffer.from(`${head.slice(0, -1)},${JSON.stringify(event, redact).slice(1)}\n`));
      this.written.emit("event", event);
    };
  }

  /** Deletes the files that were last written before this time. */
  purge(before: number): void {
    if (this.file && Date.now() - this.file.openedAt > DAY_MS) this.close();
    for (const path of turnLogFiles(this.options.dataDir)) {
      const writtenAt = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? before;
      if (writtenAt < before && path !== this.file?.path) rmSync(path, { force: true });
    }
  }

  close(): void {
    if (this.file) closeSync(this.file.fd);
    this.file = undefined;
  }

  private append(line: Buffer): void {
    const isFull = this.file && this.file.bytes + line.length > this.options.rotateAtBytes;
    // An operator who clears the disk by hand may have deleted the open file.
    if (isFull || (this.file && fstatSync(this.file.fd).nlink === 0)) this.close();
    this.file ??= this.open();
    try {
      appendFileSync(this.file.fd, line);
      this.file.bytes += line.length;
    } catch (error) {
      this.removeTornLine(this.file);
      throw error;
    }
  }

  /** If the line cannot be removed, the file is closed, so that a torn line is always a file's last. */
  private removeTornLine({ fd, bytes }: { fd: number; bytes: number }): void {
    try {
      ftruncateSync(fd, bytes);
    } catch {
      this.close();
    }
  }

  private open() {
    const dir = turnLogDir(this.options.dataDir);
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    const openedAt = Math.max(Date.now(), this.lastOpenedAt + 1);
    this.lastOpenedAt = openedAt;
    const name = `${new Date(openedAt).toISOString().replaceAll(":", "")}-${randomHex(8)}.jsonl`;
    const path = join(dir, name);
    return { path, fd: openSync(path, "a", 0o600), bytes: 0, openedAt };
  }
}
