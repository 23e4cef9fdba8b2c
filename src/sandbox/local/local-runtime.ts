import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { availableParallelism, homedir, totalmem } from "node:os";
import { join } from "node:path";
import { Duplex } from "node:stream";
import { CONFIG_VARIABLE, type SupervisorConfig } from "../../channel/messages.js";
import { packagePath } from "../../util/package-path.js";
import { waitAtMost } from "../../util/signals.js";
import { type Connection, LINGER_MS, type Runtime, SandboxGone } from "../runtime.js";

/** Where commands run when there is no sandbox, and the variables that they get. */
export interface Host {
  workDir: string;
  env: Record<string, string>;
}

const SUPERVISOR = packagePath("dist/supervisor.cjs");

/** Runs the supervisor on this machine, as this user, with no isolation and no limits. It ends with this process. */
export class LocalRuntime implements Runtime {
  readonly kind = "local";
  readonly hostDir: string;
  /** Every sandbox of this process, with its supervisor once that has started. */
  private readonly supervisors = new Map<string, ChildProcess | undefined>();

  /** `scratchDir` takes the supervisors' pipes and state. */
  constructor(
    private readonly host: Host,
    private readonly scratchDir: string,
  ) {
    this.hostDir = host.workDir;
    mkdirSync(scratchDir, { recursive: true, mode: 0o700 });
  }

  async describe() {
    return { description: "this machine", memoryBytes: totalmem(), cpus: availableParallelism() };
  }

  /** Unlike an image, the host can change between runs, so its id is valid only for this process. */
  async prepare(): Promise<string> {
    return `host:${performance.timeOrigin}`;
  }

  async create(id: string): Promise<void> {
    mkdirSync(join(this.scratchDir, id));
    this.supervisors.set(id, undefined);
  }

  async canResize(): Promise<boolean> {
    return true;
  }

  /** There are no limits to change. */
  async resize(): Promise<void> {}

  async connect(id: string): Promise<Connection> {
    await this.repair(id);
    if (!this.supervisors.has(id)) throw new SandboxGone();
    const child = spawn(process.execPath, ["--no-warnings", SUPERVISOR], {
      env: { PATH: this.host.env.PATH, [CONFIG_VARIABLE]: JSON.stringify(this.buildConfig(id)) },
      stdio: ["pipe", "pipe", "ignore"],
      // Out of reach of the terminal's Ctrl-C, which is meant for one command.
      detached: true,
    });
    this.supervisors.set(id, child);
    await once(child, "spawn");
    return { stdio: Duplex.from({ readable: child.stdout, writable: child.stdin }) };
  }

  /** A supervisor whose stdin ends stops its running commands, and exits. */
  async repair(id: string): Promise<void> {
    const child = this.supervisors.get(id);
    if (!child?.pid || child.exitCode !== null || child.signalCode !== null) return;
    child.stdin?.end();
    await waitAtMost(once(child, "exit"));
    child.kill("SIGKILL");
  }

  async remove(id: string): Promise<void> {
    await this.repair(id);
    this.supervisors.delete(id);
    rmSync(join(this.scratchDir, id), { recursive: true, force: true });
  }

  /** Includes the folders that a killed process left, so that they are swept. */
  async list(): Promise<string[]> {
    return existsSync(this.scratchDir) ? readdirSync(this.scratchDir) : [];
  }

  private buildConfig(sandboxId: string): SupervisorConfig {
    return {
      sandboxId,
      uid: process.getuid?.() ?? 0,
      gid: process.getgid?.() ?? 0,
      home: homedir(),
      ...this.host,
      runDir: join(this.scratchDir, sandboxId, "run"),
      stateDir: join(this.scratchDir, sandboxId, "state"),
      diskLimitBytes: Number.MAX_SAFE_INTEGER,
      lingerMs: LINGER_MS,
    };
  }
}
