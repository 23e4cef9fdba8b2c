import { setTimeout as sleep } from "node:timers/promises";
import {
  type CommandEnding,
  type CommandRequest,
  type StreamName,
  type SupervisorConfig,
  UNKNOWN_OUTCOME,
} from "../../channel/messages.js";
import { effectiveLimits } from "../limits/cgroup.js";
import { CappedOutput } from "./capped-output.js";
import { CommandRecord } from "./command-record.js";
import type { CommandRunner, OutputHandler, Runnable } from "./command-runner.js";
import { Journal } from "./journal.js";
import { OutputBudget } from "./output-budget.js";

/** Results wait in the sandbox's own memory, so the oldest are given up past this size. */
const maxKeptBytes = (): number => Math.min(48 << 20, (effectiveLimits().memoryBytes ?? Infinity) / 16);

/** A server queues its own calls, so a command that still has the persistent shell belongs to a server that died. */
const ORPHAN_TIMEOUT_MS = 10_000;

const withoutResult = (note: string): CommandEnding => ({ outcome: UNKNOWN_OUTCOME, durationMs: 0, notes: [note] });

const NOT_STARTED = withoutResult("The command was cancelled before it started.");
const LOST = withoutResult(
  "The result is unknown: the sandbox restarted, or dropped the result, after this command had started. " +
    "It was not run again. Files are kept. Under gVisor or Kubernetes, meeting the memory or process limit can have this effect.",
);

/** Runs each command id once, however often it is asked, and keeps the result until it is acknowledged. */
export class Commands {
  running = 0;
  private readonly records = new Map<string, CommandRecord>();
  private readonly unrecorded = new Map<string, CommandRecord>();
  private readonly runningOutputs = new Map<string, CappedOutput>();
  private readonly outputBudget = new OutputBudget();
  private readonly journal: Journal;
  private persistentQueue = Promise.resolve();
  private lastPersistent: CommandRecord | undefined;

  constructor(
    config: SupervisorConfig,
    private readonly runner: CommandRunner,
  ) {
    this.journal = new Journal(`${config.stateDir}/journal`);
  }

  run(id: string, request: CommandRequest): CommandRecord {
    const known = this.records.get(id);
    if (known) return known;
    if (this.journal.has(id)) return this.settle(id, LOST);

    this.journal.add(id);
    const record = new CommandRecord();
    this.records.set(id, record);
    const output = new CappedOutput(request.maxOutputLength, (stream, text) => record.write(stream, text));
    const share = this.outputBudget.open(request, (stream, bytes) => output.write(stream, bytes));
    this.runningOutputs.set(id, output);
    this.start(record, request, share.write, (ending) => {
      this.runningOutputs.delete(id);
      output.end();
      this.dropOldResults();
      record.end({ ...ending, notes: [...ending.notes, ...share.notes()] });
      share.close(record.sent);
    });
    return record;
  }

  /** The end of what a running command has printed. */
  tail(id: string, stream: StreamName): string {
    return this.runningOutputs.get(id)?.tail(stream) ?? "";
  }

  /** Runs a command of which nothing is kept. Returns the function that cancels it. */
  runUnrecorded(request: Runnable, onOutput: OutputHandler, onEnd: (ending: CommandEnding) => void): () => void {
    const { id = "" } = request;
    const record = new CommandRecord();
    if (this.records.delete(id)) record.cancel();
    if (id) this.unrecorded.set(id, record);
    this.start(record, request, onOutput, (ending) => {
      this.unrecorded.delete(id);
      record.end(ending);
      onEnd(ending);
    });
    return () => record.cancel();
  }

  /** A cancellation can overtake its command, which must then never start. */
  cancel(id: string): void {
    const record = this.records.get(id) ?? this.unrecorded.get(id);
    if (record) record.cancel();
    else if (!this.journal.has(id)) this.settle(id, NOT_STARTED);
  }

  async cancelAll(): Promise<void> {
    for (const record of this.records.values()) record.cancel();
    while (this.running > 0) await sleep(5);
  }

  acknowledge(ids: string[]): void {
    for (const id of ids) {
      this.records.delete(id);
      this.journal.remove(id);
    }
  }

  private start(
    record: CommandRecord,
    request: Runnable,
    onOutput: OutputHandler,
    onEnd: (ending: CommandEnding) => void,
  ): void {
    this.running++;
    const execute = async () => {
      onEnd(await this.execute(record, request, onOutput));
      this.running--;
    };
    if (request.persistent) this.enqueue(record, execute);
    else void execute();
  }

  private enqueue(record: CommandRecord, execute: () => Promise<void>): void {
    const ahead = this.lastPersistent;
    if (ahead && !ahead.ended) setTimeout(() => ahead.cancel(), ORPHAN_TIMEOUT_MS);
    this.lastPersistent = record;
    this.persistentQueue = this.persistentQueue.then(execute);
  }

  private settle(id: string, ending: CommandEnding): CommandRecord {
    const record = new CommandRecord();
    record.end(ending);
    this.records.set(id, record);
    return record;
  }

  private async execute(record: CommandRecord, request: Runnable, onOutput: OutputHandler): Promise<CommandEnding> {
    if (record.cancelRequested) return NOT_STARTED;
    return this.runner.run(request, onOutput, record.cancelled).catch(notRun);
  }

  private dropOldResults(): void {
    let kept = 0;
    for (const [id, record] of [...this.records].reverse()) {
      kept += record.bytes;
      if (record.ended && kept > maxKeptBytes()) this.records.delete(id);
    }
  }
}

export const notRun = (error: NodeJS.ErrnoException): CommandEnding =>
  withoutResult(`The command was not run: ${explain(error)}.`);

const explain = (error: NodeJS.ErrnoException): string =>
  error.code === "EAGAIN" ? "running commands have used up the container's processes (max_processes)" : error.message;
