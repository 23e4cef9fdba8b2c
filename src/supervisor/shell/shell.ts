import { once } from "node:events";
import { existsSync, unlinkSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { constants, setPriority } from "node:os";
import { basename } from "node:path";
import type { SupervisorConfig } from "../../channel/messages.js";
import { letOthersRun } from "../../util/event-loop.js";
import { attempt, errnoError } from "../errors.js";
import { signal } from "../process-tree.js";
import { asOwner, spawnAsUser } from "../user.js";
import type { ExportsPipe } from "./exports-pipe.js";
import { type Dialect, driver, type Job, jobScript, MAX_REPORT_BYTES } from "./shell-script.js";

/** What a persistent shell hands to its successor. Both are bytes, held as latin1. */
export interface ShellState {
  directory: string;
  exports: string;
}

export interface ShellProcess {
  pid: number;
  /** Its encoding is latin1. */
  control: Socket;
  exitStatus: Promise<number>;
}

/**
 * Commands get the lowest priority, so that the supervisor can enforce timeouts however busy they are. This has no
 * effect outside the sandbox's cgroup.
 */
export const COMMAND_NICENESS = 19;

/** One shell process, which runs one job or, if persistent, one after another. */
export class Shell {
  readonly pid: number;
  state: ShellState | undefined;
  alive = true;
  /** Whether the last job was begun. One that was not can be given to another shell. */
  hasStarted = false;
  /** Why the supervisor killed it, where the job's result would not show that. */
  killNote: string | undefined;
  readonly exited: Promise<void>;
  private readonly control: Socket;
  private readonly jobFile: string;
  private onStatus = (_status: number) => {};
  private exitStatus = 0;
  private report = "";

  /** With a pipe for its exported variables, the shell is a persistent one. */
  static async start(config: SupervisorConfig, env: Record<string, string>, exports?: ExportsPipe): Promise<Shell> {
    const { program, words, dialect } = describeShell(config, exports?.path);
    const [argv0, ...args] = words;
    const child = spawnAsUser(config, [program, ...args], {
      argv0,
      cwd: "/",
      env,
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    });
    if (child.pid === undefined) await once(child, "spawn");
    const { pid = 0 } = child;
    if (config.toolsDir) asOwner(config, () => setPriority(pid, COMMAND_NICENESS));
    child.stdin?.on("error", () => {}).end(driver(dialect, config.workDir));
    const control = (child.stdout as Socket).setEncoding("latin1").on("error", () => {});
    const exitStatus = new Promise<number>((resolve) =>
      child.on("exit", (code, signal) => resolve(code ?? 128 + constants.signals[signal ?? "SIGKILL"])),
    );
    const shell = new Shell({ pid, control, exitStatus }, dialect, exports);
    void shell.exited.then(() => control.destroy());
    return shell;
  }

  constructor(
    { pid, control, exitStatus }: ShellProcess,
    private readonly dialect: Dialect,
    private readonly exports?: ExportsPipe,
  ) {
    this.pid = pid;
    this.jobFile = dialect.jobFilePrefix + pid;
    this.control = control.on("data", this.onControl);
    this.exited = exitStatus.then((status) => this.onExit(status));
  }

  /** Resolves with the job's exit status, which is the shell's own if the job ended it. */
  async run(setup: Buffer, job: Job): Promise<number> {
    this.hasStarted = false;
    if (!this.alive) return this.exitStatus;
    // An earlier command may have stopped every process of its user.
    signal(this.pid, "SIGCONT");
    writeFileSync(this.jobFile, Buffer.concat([setup, Buffer.from(jobScript(this.dialect, job))]));
    this.control.write("\n");
    return new Promise((resolve) => {
      this.onStatus = resolve;
    });
  }

  kill(note?: string): void {
    this.killNote ??= note;
    if (this.alive) signal(this.pid, "SIGKILL");
  }

  private readonly onControl = (text: string): void => {
    this.report += text;
    if (this.report.length > MAX_REPORT_BYTES) this.kill();
    this.hasStarted ||= this.take("started") !== undefined;
    const [status, directory = "", exports, end] = (this.hasStarted && this.take("ended", false)?.split("\0")) || [];
    if (end === undefined) return;
    this.report = "";
    const piped = this.exports?.take(`${this.dialect.mark}:exports\0`);
    if (piped === undefined && this.exports) this.kill();
    else this.state = { directory, exports: exports || piped || "" };
    this.onStatus(Number(status));
  };

  /** What follows a mark. With `consume`, the mark and all before it are dropped. */
  private take(event: string, consume = true): string | undefined {
    const rest = this.report.split(`${this.dialect.mark}:${event}\0`)[1];
    if (consume && rest !== undefined) this.report = rest;
    return rest;
  }

  private async onExit(status: number): Promise<void> {
    this.alive = false;
    this.exitStatus = status;
    // The shell's report that it had started may still be in the socket. One turn of the event loop reads it.
    if (!this.hasStarted) await letOthersRun();
    this.control.off("data", this.onControl);
    attempt(() => unlinkSync(this.jobFile));
    this.onStatus(status);
  }
}

/** Says how the image's shell is started and spoken to. `words` is its whole command line. */
export function describeShell(config: SupervisorConfig, exportsPath?: string) {
  const program = findShell(config);
  const name = basename(program);
  const dialect: Dialect = {
    builtin: name === "bash" ? "builtin" : "command",
    exportsPath,
    mark: Math.random().toString(36).slice(2),
    jobFilePrefix: `${config.runDir}/job-`,
  };
  return { program, words: name === "bash" ? [name, "--norc", "-s"] : [name, "-s"], dialect };
}

export function findShell({ env }: SupervisorConfig): string {
  const dirs = ["/bin", "/usr/bin", ...(env.PATH?.split(":") ?? [])];
  const program = ["bash", "sh"].flatMap((name) => dirs.map((dir) => `${dir}/${name}`)).find(existsSync);
  if (!program) throw errnoError("ENOSHELL", "the image has neither bash nor sh. Use an image with a shell");
  return program;
}
