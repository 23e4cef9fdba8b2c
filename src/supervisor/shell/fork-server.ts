import { type ChildProcess, spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import type { SupervisorConfig } from "../../channel/messages.js";
import { toolCommand } from "../user.js";
import { COMMAND_NICENESS, describeShell, Shell } from "./shell.js";
import { type Dialect, driver } from "./shell-script.js";

/** Perl has no `setsid` without a module, so it is given the number of the system call. */
const SETSID_CALL = ({ x64: 112, arm64: 157 } as Record<string, number>)[process.arch];

const KILLED = 128 + constants.signals.SIGKILL;
const ORPHAN_NOTE =
  "The command was killed because its parent process, 'forker', had died. Leave that process running.";

const toExitStatus = (waitStatus: number): number => (waitStatus & 0x7f ? 128 + (waitStatus & 0x7f) : waitStatus >> 8);

/** The supervisor's end of `fork-server.pl`, which provides stateless shells one after another. */
export class ForkServer {
  alive = true;
  private isTaken = false;
  private current: { shell: Shell; onExit(status: number): void } | undefined;
  /** Set while a command waits for the next shell. */
  private onShell: ((shell: Shell | undefined) => void) | undefined;

  /** Returns nothing on a host, which has no such program, and where the process limit leaves no room for it. */
  static start(config: SupervisorConfig): ForkServer | undefined {
    const { uid, gid, groups = [], env, runDir, toolsDir, workDir } = config;
    if (!toolsDir || !SETSID_CALL) return undefined;
    const { program, words, dialect } = describeShell(config);
    const script = `${runDir}/driver`;
    writeFileSync(script, driver(dialect, workDir));

    const [loader, ...perl] = toolCommand(config, "perl");
    // With -f, Perl does not run the image's start-up file.
    const child = spawn(loader, [...perl, "-f", `${toolsDir}/fork-server.pl`], {
      cwd: "/",
      env: {},
      stdio: ["pipe", "pipe", "ignore", "pipe"],
    }).on("error", () => {});
    if (child.pid === undefined) return undefined;

    const settings = [SETSID_CALL, COMMAND_NICENESS, uid, gid, groups.join(" "), script, program, words.join(" ")];
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    child.stdin?.on("error", () => {}).end([...settings, ...variables].join("\0"));
    return new ForkServer(child, child.stdout as Socket, child.stdio[3] as Socket, dialect);
  }

  private constructor(
    private readonly child: ChildProcess,
    /** Each shell in turn is at its other end. */
    private readonly control: Socket,
    private readonly reports: Socket,
    private readonly dialect: Dialect,
  ) {
    child.on("exit", () => this.stop());
    for (const socket of [control, reports]) socket.setEncoding("latin1").on("error", () => {});
    // Each line is one short write, so none arrives in pieces.
    reports.on("data", (lines: string) => {
      for (const [, event, number] of lines.matchAll(/(\w+) (\d+)\n/g)) {
        if (event === "started") this.onStarted(Number(number));
        else this.onEnded(toExitStatus(Number(number)));
      }
    });
  }

  /** Resolves with nothing while its shell is in use, or if it has stopped. */
  async take(): Promise<Shell | undefined> {
    if (this.isTaken || !this.alive) return undefined;
    this.isTaken = true;
    if (this.current) return this.current.shell;
    this.resume();
    return new Promise((resolve) => {
      this.onShell = resolve;
    });
  }

  /** A root command can suspend it, and it then starts and reports nothing. */
  resume(): void {
    this.child.kill("SIGCONT");
  }

  stopIfIdle(): void {
    if (!this.isTaken) this.stop();
  }

  private onStarted(pid: number): void {
    let onExit = (_status: number) => {};
    const exitStatus = new Promise<number>((resolve) => {
      onExit = resolve;
    });
    this.current = { shell: new Shell({ pid, control: this.control, exitStatus }, this.dialect), onExit };
    this.onShell?.(this.current.shell);
    this.onShell = undefined;
  }

  /**
   * A shell that ends before it has begun a job ends the fork server. Such shells could otherwise be started without end,
   * and the next could read the line that was meant for this one.
   */
  private async onEnded(status: number): Promise<void> {
    const ended = this.current;
    this.current = undefined;
    this.isTaken = true;
    ended?.onExit(status);
    await ended?.shell.exited;
    if (ended?.shell.hasStarted) this.isTaken = false;
    else this.stop();
  }

  private async stop(): Promise<void> {
    const { current } = this;
    this.alive = false;
    this.child.kill("SIGKILL");
    this.reports.destroy();
    this.onShell?.(undefined);
    // Nobody is left to report how it ends.
    current?.shell.kill(ORPHAN_NOTE);
    current?.onExit(KILLED);
    await current?.shell.exited;
    // A shell that has not been reported yet ends when this closes.
    this.control.destroy();
  }
}
