import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { constants, setPriority } from "node:os";
import { basename } from "node:path";
import type { SupervisorConfig } from "../../channel/messages.js";
import { letOthersRun } from "../../util/event-loop.js";
import { errnoError } from "../errors.js";
import { asOwner, spawnAsUser } from "../user.js";
import { type Dialect, driver, type Job, jobScript } from "./shell-script.js";

/** What a persistent shell hands to its successor. Both are bytes, held as latin1. */
export interface ShellState {
  directory: string;
  exports: string;
}

const MAX_REPORT_BYTES = 16 << 20;

/**
 * Commands get the lowest priority, so that the supervisor can enforce timeouts however busy they are. This has no
 * effect outside the sandbox's cgroup.
 */
export const COMMAND_NICENESS = 19;

/** One shell process, which runs one job or, if persistent, one after another. */
export class Shell {
  state: ShellState | undefined;
  alive = true;
  /** Whether the last job was begun. One that was not can be given to another shell. */
  hasStarted = false;
  readonly exited: Promise<void>;
  private readonly control: Socket;
  private onStatus = (_status: number) => {};
  private exitStatus = 0;
  private report = "";

  static async start(config: SupervisorConfig, env: Record<string, string>, persistent: boolean): Promise<Shell> {
    const program = findShell(config);
    const name = basename(program);
    const child = spawnAsUser(config, name === "bash" ? [program, "--norc", "-s"] : [program, "-s"], {
      argv0: name,
      cwd: "/",
      env,
      detached: true,
      stdio: ["pipe", "pipe", "ignore"],
    });
    if (child.pid === undefined) await once(child, "spawn");
    return new Shell(config, child, {
      builtin: name === "bash" ? "builtin" : "command",
      persistent,
      mark: Math.random().toString(36).slice(2),
      jobFile: `${config.runDir}/job-${child.pid}`,
    });
  }

  private constructor(
    config: SupervisorConfig,
    private readonly child: ChildProcess,
    private readonly dialect: Dialect,
  ) {
    if (config.toolsDir) asOwner(config, () => setPriority(this.pid, COMMAND_NICENESS));
    child.on("exit", (code, signal) => this.onExit(code ?? 128 + constants.signals[signal ?? "SIGKILL"]));
    this.exited = new Promise((resolve) => child.on("exit", () => resolve()));
    this.control = child.stdout as Socket;
    this.control.setEncoding("latin1").on("error", () => {});
    this.control.on("data", (text: string) => this.onControl(text));
    child.stdin?.on("error", () => {}).end(driver(dialect, config.workDir));
  }

  get pid(): number {
    return this.child.pid ?? 0;
  }

  /** Resolves with the job's exit status, which is the shell's own if the job ended it. */
  async run(setup: Buffer, job: Job): Promise<number> {
    // An earlier command may have stopped every process of its user.
    this.child.kill("SIGCONT");
    this.hasStarted = false;
    if (!this.alive) return this.exitStatus;
    writeFileSync(this.dialect.jobFile, Buffer.concat([setup, Buffer.from(jobScript(this.dialect, job))]));
    this.control.write("\n");
    return new Promise((resolve) => {
      this.onStatus = resolve;
    });
  }

  kill(): void {
    this.child.kill("SIGKILL");
  }

  private onControl(text: string): void {
    this.report += text;
    if (this.report.length > MAX_REPORT_BYTES) this.kill();
    this.hasStarted ||= this.take("started") !== undefined;
    const [status, directory = "", exports = "", end] =
      (this.hasStarted && this.take("ended", false)?.split("\0")) || [];
    if (end === undefined) return;
    this.report = "";
    this.state = { directory, exports };
    this.onStatus(Number(status));
  }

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
    this.control.destroy();
    rmSync(this.dialect.jobFile, { force: true });
    this.onStatus(status);
  }
}

export function findShell({ env }: SupervisorConfig): string {
  const dirs = ["/bin", "/usr/bin", ...(env.PATH?.split(":") ?? [])];
  const program = ["bash", "sh"].flatMap((name) => dirs.map((dir) => `${dir}/${name}`)).find(existsSync);
  if (!program) throw errnoError("ENOSHELL", "the image has neither bash nor sh. Use an image with a shell");
  return program;
}
