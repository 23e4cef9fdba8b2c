import { existsSync, rmSync, writeFileSync } from "node:fs";
import {
  type CommandEnding,
  type Outcome,
  type RawCommandRequest,
  type StreamName,
  type SupervisorConfig,
  UNKNOWN_OUTCOME,
} from "../../channel/messages.js";
import { attempt } from "../errors.js";
import { withAccount } from "../image-user.js";
import { DiskWatch, isRestart } from "../limits/disk-watch.js";
import { LimitNotes } from "../limits/limit-notes.js";
import { makeRoom } from "../limits/process-limit.js";
import { existingProcesses, findProcesses, killProcesses, signal, terminateProcesses } from "../process-tree.js";
import type { Fifos } from "../shell/fifos.js";
import { InputPipe } from "../shell/input-pipe.js";
import type { DataHandler, OutputPipe } from "../shell/output-pipe.js";
import { OutputPipes } from "../shell/output-pipes.js";
import type { Shell } from "../shell/shell.js";
import type { Job } from "../shell/shell-script.js";
import { Shells } from "../shell/shells.js";
import { collectPictures } from "./pictures.js";

/** Can hold the command back, as a `DataHandler` can. */
export type OutputHandler = (stream: StreamName, bytes: Buffer) => unknown;

export interface Runnable extends Omit<RawCommandRequest, "timeoutMs"> {
  timeoutMs?: number | undefined;
  /** A text, or a function that is given the pipe to feed. */
  stdin?: string | ((pipe: InputPipe) => void) | undefined;
  /** No model reads the ending of a process, so the notes that are meant for one are left for the next command. */
  isProcess?: boolean;
}

type Interruption = "timeout" | "cancelled";

/** A waiting shell can be killed by another command just as it is handed this one. */
const MAX_SHELLS_TRIED = 5;

const restartNote = ({ pod, workDir, home }: SupervisorConfig): string =>
  `The sandbox had restarted: its processes are gone, and its files ${pod ? `in ${workDir}, ${home} and /tmp ` : ""}are kept.`;

/** Takes one command from its text to its ending: shell, pipes, timeout, and the notes on limits that it met. */
export class CommandRunner {
  private readonly shells: Shells;
  readonly disk: DiskWatch;
  private readonly outputs: OutputPipes;
  private readonly runningTags = new Set<number>();
  private readonly limitNotes: LimitNotes;
  private readonly pendingNotes: string[];
  // Random, so that tags differ from those of another supervisor on the same machine.
  private nextTag = 2 ** 30 + Math.floor(Math.random() * 2 ** 29);

  constructor(
    private readonly config: SupervisorConfig,
    private readonly fifos: Fifos,
  ) {
    this.pendingNotes = isRestart(config) ? [restartNote(config)] : [];
    this.shells = new Shells(config, fifos);
    this.outputs = new OutputPipes(fifos);
    this.disk = new DiskWatch(config, () => this.runningTags.size > 0);
    this.limitNotes = new LimitNotes(config, this.disk);
  }

  /** The next server's relay is a process too, and could not start in a sandbox that its jobs have filled. */
  async makeRoomForRelay(): Promise<void> {
    this.pendingNotes.push(...(await makeRoom(this.config, this.runningTags)));
  }

  /** Rejects only if the command has not been started. */
  async run(request: Runnable, onOutput: OutputHandler, cancelled: Promise<void>): Promise<CommandEnding> {
    if (this.disk.isExhausted)
      throw new Error("the container kept writing past its disk limit (max_disk). Create a new one");
    const tag = this.nextTag++;
    const earlier = request.isProcess ? [] : this.pendingNotes.splice(0);
    const notes = [...earlier, ...(await makeRoom(this.config, this.runningTags))];
    const limitNotes = this.limitNotes.watch(request.isProcess);
    const startedAt = performance.now();
    let timer: NodeJS.Timeout | undefined;
    const interrupted = new Promise<Interruption>((resolve) => {
      if (request.timeoutMs !== undefined) timer = setTimeout(resolve, request.timeoutMs, "timeout");
      cancelled.then(() => resolve("cancelled"));
    });

    this.runningTags.add(tag);
    this.disk.schedule();
    try {
      const outcome = await this.runWithPipes(request, tag, onOutput, interrupted, notes);
      const durationMs = Math.round(performance.now() - startedAt);
      await this.disk.check();
      const pictures = collectPictures(this.config, tag, request.wantsPictures);
      return { outcome, durationMs, notes: [...notes, ...limitNotes()], pictures };
    } finally {
      clearTimeout(timer);
      this.runningTags.delete(tag);
    }
  }

  private async runWithPipes(
    request: Runnable,
    tag: number,
    onOutput: OutputHandler,
    interrupted: Promise<Interruption>,
    notes: string[],
  ): Promise<Outcome> {
    const { stdin } = request;
    const input = typeof stdin === "function" ? new InputPipe(await this.fifos.take()) : undefined;
    const stdinPath = input?.path ?? (stdin ? `${this.config.stateDir}/stdin-${tag}` : "/dev/null");
    const pipes: OutputPipe[] = [];
    const openPipe = async (onData: DataHandler): Promise<string> => {
      const pipe = await this.outputs.take(onData);
      pipes.push(pipe);
      return pipe.path;
    };

    try {
      if (input && typeof stdin === "function") stdin(input);
      else if (stdin && typeof stdin === "string") writeFileSync(stdinPath, stdin);
      const stdoutPath = await openPipe((bytes) => onOutput("stdout", bytes));
      const stderrPath = await openPipe((bytes) => onOutput("stderr", bytes));
      const job: Job = { ...request, tag, fileBlocks: this.disk.fileBlocks, stdinPath, stdoutPath, stderrPath };

      for (let tried = 0; tried < MAX_SHELLS_TRIED; tried++) {
        const prepared = await this.shells.take(request);
        const { shell, setup, note } = prepared;
        if (note && !notes.includes(note)) notes.push(note);
        const spared = existingProcesses();
        const result = await Promise.race([shell.run(setup, job), interrupted]);
        if (typeof result === "string") await this.killCommand(shell, job, request, spared);
        this.shells.afterCommand(prepared);
        if (result === "timeout") return { type: "timeout" };
        if (result === "cancelled") {
          notes.push("The command was cancelled before it finished.");
          return UNKNOWN_OUTCOME;
        }
        if (!shell.hasStarted) continue;
        if (shell.killNote) notes.push(shell.killNote);
        return { type: "exit", exit_code: result };
      }
      throw new Error("each shell that was started for it died first");
    } finally {
      await Promise.all(pipes.map((pipe) => this.outputs.giveBack(pipe)));
      if (input?.close()) this.fifos.giveBack(stdinPath);
      else if (stdin) attempt(() => rmSync(stdinPath));
    }
  }

  private async killCommand(
    shell: Shell,
    { tag, stdoutPath, stderrPath }: Job,
    { persistent, account, graceMs }: Runnable,
    spared: ReadonlySet<number>,
  ): Promise<void> {
    // A persistent shell shares its process group with the jobs of earlier commands, which must live on.
    // With no /proc, as on a macOS host, that group is the only way to the command's processes.
    const target = persistent && existsSync("/proc/self") ? shell.pid : -shell.pid;
    const config = withAccount(this.config, account);
    const find = () => findProcesses(config, { tag, shellPid: shell.pid, pipes: [stdoutPath, stderrPath], spared });
    if (graceMs) await terminateProcesses(find, graceMs);
    const knownByParent = find();
    // The shell dies first, so that it cannot go on to its next line when its children do.
    signal(target, "SIGKILL");
    await this.shells.waitForExit(shell);
    await killProcesses(() => [...knownByParent, ...find()]);
  }
}
