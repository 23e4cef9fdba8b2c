import { readFileSync, writeFileSync } from "node:fs";
import { type CommandEnding, type SupervisorConfig, UNKNOWN_OUTCOME } from "../../channel/messages.js";
import {
  type InputRequest,
  MAX_SHOWN_COMMAND_LENGTH,
  type OutputHold,
  type OutputReply,
  type OutputRequest,
  type ProcessRequest,
  type ProcessStatus,
  type TerminalSize,
} from "../../channel/processes.js";
import { waitAtMost } from "../../util/signals.js";
import type { CommandRunner } from "../commands/command-runner.js";
import { attempt } from "../errors.js";
import { effectiveLimits } from "../limits/cgroup.js";
import { processFailure } from "./failure.js";
import { OutputBuffer } from "./output-buffer.js";
import { ProcessOutput } from "./process-output.js";
import { RunningProcess } from "./running-process.js";

/** A start that takes longer, as on a very busy CPU, is answered without a pid. */
const START_WAIT_MS = 20_000;

const INTERRUPTED: CommandEnding = {
  outcome: UNKNOWN_OUTCOME,
  durationMs: 0,
  notes: ["The sandbox stopped, as it does when its container is parked, and that ended this process."],
};

/** Output is kept in the container's own memory. */
const bufferCapacity = (): number => ((effectiveLimits().memoryBytes ?? Infinity) < 512 << 20 ? 1 << 19 : 1 << 20);

interface Entry {
  status: ProcessStatus;
  output: ProcessOutput;
  running?: RunningProcess | undefined;
}

/** The sandbox's processes, by id. Their statuses are on disk, so that a restarted supervisor can say how they ended. */
export class ProcessTable {
  private readonly entries = new Map<string, Entry>();
  private readonly file: string;

  constructor(
    private readonly config: SupervisorConfig,
    private readonly runner: CommandRunner,
  ) {
    this.file = `${config.stateDir}/processes.json`;
    const saved: ProcessStatus[] = attempt(() => JSON.parse(readFileSync(this.file, "utf8"))) ?? [];
    for (const status of saved) {
      const entry = { status, output: new ProcessOutput(new OutputBuffer(0, status.outputBytes)) };
      this.entries.set(status.id, entry);
      entry.output.end();
      if (!status.ending) this.finish(entry, INTERRUPTED);
    }
  }

  /** A repeat starts nothing. */
  async start(id: string, request: ProcessRequest): Promise<ProcessStatus> {
    const entry = this.entries.get(id) ?? this.add(id, request);
    const { running } = entry;
    if (running) await waitAtMost(Promise.race([running.started, running.ended]), START_WAIT_MS);
    this.save();
    return this.describe(entry);
  }

  list(): ProcessStatus[] {
    return [...this.entries.values()].map((entry) => this.describe(entry));
  }

  get(id: string): ProcessStatus {
    return this.describe(this.find(id));
  }

  async delete(id: string): Promise<ProcessStatus> {
    const entry = this.find(id);
    entry.running?.kill();
    await entry.running?.ended;
    this.entries.delete(id);
    this.save();
    return this.describe(entry);
  }

  async read(id: string, request: OutputRequest): Promise<OutputReply> {
    const entry = this.find(id);
    return { ...(await entry.output.read(request)), process: this.describe(entry) };
  }

  hold(id: string, hold: OutputHold): void {
    this.find(id).output.hold(hold);
  }

  write(id: string, request: InputRequest): Promise<void> {
    const { keyId } = this.find(id).status;
    if ((request.onlyIfStartedBy ?? keyId) !== keyId) throw processFailure("EOTHERKEY");
    return this.findRunning(id).write(request);
  }

  signal(id: string, name: NodeJS.Signals): ProcessStatus {
    this.findRunning(id).signal(name);
    return this.get(id);
  }

  async resize(id: string, size: TerminalSize): Promise<ProcessStatus> {
    await this.findRunning(id).resize(size);
    this.find(id).status.pty = size;
    return this.get(id);
  }

  private add(id: string, request: ProcessRequest): Entry {
    this.makeRoom(request.limit);
    const { command, stdin, pty = null, keyId, details } = request;
    const output = new ProcessOutput(new OutputBuffer(bufferCapacity()), request.expectsReader);
    const running = new RunningProcess(this.config, this.runner, request, output);
    const status = {
      id,
      command: command.slice(0, MAX_SHOWN_COMMAND_LENGTH),
      pid: null,
      stdin,
      pty,
      keyId,
      details,
      startedAt: Date.now(),
      outputBytes: 0,
      ending: null,
    };
    const entry = { status, output, running };
    this.entries.set(id, entry);
    this.save();
    running.ended.then((ending) => this.finish(entry, ending));
    return entry;
  }

  /** Forgets the oldest processes that have ended, except those that a client is still reading. */
  private makeRoom(limit: number): void {
    for (const [id, { running, output }] of this.entries)
      if (this.entries.size >= limit && !running && !output.isHeld) this.entries.delete(id);
    if (this.entries.size >= limit) throw processFailure("ETOOMANY");
  }

  private finish(entry: Entry, ending: CommandEnding): void {
    entry.status = { ...this.describe(entry), ending };
    entry.running = undefined;
    entry.output.end();
    this.save();
  }

  private describe({ status, output, running }: Entry): ProcessStatus {
    return { ...status, pid: running?.pid ?? status.pid, outputBytes: output.bytes };
  }

  private find(id: string): Entry {
    const entry = this.entries.get(id);
    if (!entry) throw processFailure("ENOPROCESS");
    return entry;
  }

  private findRunning(id: string): RunningProcess {
    const { running } = this.find(id);
    if (!running) throw processFailure("EENDED");
    return running;
  }

  /** A full disk must not stop the process that would free it. */
  private save(): void {
    const statuses = [...this.entries.values()].map((entry) => this.describe(entry));
    attempt(() => writeFileSync(this.file, JSON.stringify(statuses), { mode: 0o600 }));
  }
}
