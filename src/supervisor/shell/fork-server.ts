import { spawn } from "node:child_process";
import { writeFileSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import type { SupervisorConfig } from "../../channel/messages.js";
import { toolCommand } from "../user.js";
import { COMMAND_NICENESS, describeShell, Shell } from "./shell.js";
import { driver } from "./shell-script.js";

/** Perl has no `setsid` without a module, so it is given the number of the system call. */
const SETSID_CALL = ({ x64: 112, arm64: 157 } as Record<string, number>)[process.arch];

const KILLED = 128 + constants.signals.SIGKILL;

const toExitStatus = (waitStatus: number): number => (waitStatus & 0x7f ? 128 + (waitStatus & 0x7f) : waitStatus >> 8);

/** The supervisor's end of `fork-server.pl`, which provides stateless shells one after another. */
export class ForkServer {
  alive = true;
  private isTaken = false;
  private readonly stop: () => void;
  private next: Promise<Shell | undefined>;
  private onNext = (_shell: Shell | undefined) => {};
  private current: { shell: Shell; onExit(status: number): void } | undefined;

  /** Returns nothing where there is no such program, as on a host. */
  static start(config: SupervisorConfig): ForkServer | undefined {
    return config.toolsDir && SETSID_CALL ? new ForkServer(config) : undefined;
  }

  private constructor(config: SupervisorConfig) {
    const { uid, gid, groups = [], env, runDir, toolsDir, workDir } = config;
    const { program, words, dialect } = describeShell(config);
    const script = `${runDir}/driver`;
    writeFileSync(script, driver(dialect, workDir));
    this.next = this.expectShell();

    const [loader, ...perl] = toolCommand(config, "perl");
    // With -f, Perl does not run the image's start-up file.
    const child = spawn(loader, [...perl, "-f", `${toolsDir}/fork-server.pl`], {
      cwd: "/",
      env: {},
      stdio: ["pipe", "pipe", "ignore", "pipe"],
    });
    const [settings, control, , reports] = [...child.stdio] as (Socket | null)[];
    this.stop = () => {
      this.alive = false;
      child.kill("SIGKILL");
      reports?.destroy();
      this.current?.shell.kill();
      this.current?.onExit(KILLED);
      this.onNext(undefined);
      // A shell that has not been reported yet ends when this closes.
      void Promise.resolve(this.current?.shell.exited).then(() => control?.destroy());
    };
    child.on("error", this.stop).on("exit", this.stop);
    if (!settings || !control || !reports) return;

    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    const values = [SETSID_CALL, COMMAND_NICENESS, uid, gid, groups.join(" "), script, program, words.join(" ")];
    settings.on("error", () => {}).end([...values, ...variables].join("\0"));
    control.setEncoding("latin1").on("error", () => {});
    // Each line is one short write, so none arrives in pieces.
    reports.setEncoding("latin1").on("error", () => {});
    reports.on("data", (lines: string) => {
      for (const [, event, number] of lines.matchAll(/(\w+) (\d+)\n/g)) {
        if (event === "ended") this.onEnded(toExitStatus(Number(number)));
        else this.onStarted((exitStatus) => new Shell({ pid: Number(number), control, exitStatus }, dialect));
      }
    });
  }

  /** Resolves with nothing while its shell is in use, or if it has stopped. */
  async take(): Promise<Shell | undefined> {
    if (this.isTaken || !this.alive) return undefined;
    this.isTaken = true;
    return this.next;
  }

  stopIfIdle(): void {
    if (!this.isTaken) this.stop();
  }

  private expectShell(): Promise<Shell | undefined> {
    return new Promise((resolve) => {
      this.onNext = resolve;
    });
  }

  private onStarted(makeShell: (exitStatus: Promise<number>) => Shell): void {
    let onExit = (_status: number) => {};
    const shell = makeShell(new Promise((resolve) => (onExit = resolve)));
    this.current = { shell, onExit };
    this.onNext(shell);
    void shell.exited.then(() => {
      // Shells that die by themselves would be started without end, and the next would find the last one's signal to begin.
      if (shell.hasStarted) this.isTaken = false;
      else this.stop();
    });
  }

  private onEnded(status: number): void {
    this.next = this.expectShell();
    this.current?.onExit(status);
  }
}
