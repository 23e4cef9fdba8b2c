import { readFileSync, statSync, writeFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { isShellName, type RawCommandRequest, type SupervisorConfig } from "../../channel/messages.js";
import { attempt } from "../errors.js";
import { withAccount } from "../image-user.js";
import { withProxy } from "../network/proxy-setup.js";
import { asUser } from "../user.js";
import { ExportsPipe } from "./exports-pipe.js";
import type { Fifos } from "./fifos.js";
import { ForkServer } from "./fork-server.js";
import { Shell, type ShellState } from "./shell.js";
import { enter, exportChanges } from "./shell-script.js";
import { threadLimits } from "./thread-limits.js";

export interface PreparedShell {
  shell: Shell;
  /** Runs before the job. */
  setup: Buffer;
  /** Set when the shell stands in for a persistent one that is gone. */
  note?: string;
  /** Whether it is the fork server's, which starts the next one by itself. */
  isForked?: boolean;
}

type SavedState = ShellState & { given: Record<string, string> };

/**
 * Provides the shell for each command: the persistent one, or a fresh one that was started ahead of need. Fresh ones come
 * from the fork server. It serves one at a time, so processes and overlapping commands get a spare that Node starts.
 */
export class Shells {
  private forkServer: ForkServer | undefined;
  private exports: ExportsPipe | undefined;
  private spare: Shell | undefined;
  private persistent: Shell | undefined;
  private saved: SavedState | undefined;
  /** The container's variables, as the persistent shell was last given them. */
  private given: Record<string, string> = {};
  private readonly stateFile: string;

  constructor(
    private readonly config: SupervisorConfig,
    private readonly fifos: Fifos,
  ) {
    this.stateFile = `${config.stateDir}/shell.json`;
    this.saved = attempt(() => JSON.parse(readFileSync(this.stateFile, "utf8")));
    this.startForkServer();
    if (!this.forkServer) this.startSpare();
  }

  async take(request: Omit<RawCommandRequest, "timeoutMs"> & { isProcess?: boolean }): Promise<PreparedShell> {
    const { persistent, sessionEnv, usesProxy, cpus, account } = request;
    const env = {
      ...threadLimits(this.config, cpus),
      ...(usesProxy ? withProxy(this.config, sessionEnv) : sessionEnv),
    };
    if (persistent) {
      const prepared = await this.takePersistent(startOnly(env));
      const setup = Buffer.concat([prepared.setup, Buffer.from(exportChanges(env, this.given))]);
      this.given = env;
      return { ...prepared, setup };
    }
    const setup = Buffer.from(exportChanges(env));
    const atStart = startOnly({ ...env, ...request.env });
    if (account || Object.keys(atStart).length > 0) {
      const config = withAccount(this.config, account);
      return { shell: await Shell.start(config, { ...config.env, ...atStart }), setup };
    }
    const forked = request.isProcess ? undefined : await this.forkServer?.take();
    if (forked) return { shell: forked, setup, isForked: true };
    const spare = this.spare;
    this.spare = undefined;
    return { shell: spare?.alive ? spare : await Shell.start(this.config, this.config.env), setup };
  }

  /** Resolves when a shell that has been sent SIGKILL is gone. */
  waitForExit(shell: Shell): Promise<void> {
    this.forkServer?.resume();
    return shell.exited;
  }

  afterCommand({ shell, isForked }: PreparedShell): void {
    if (shell === this.persistent) this.save(shell.state);
    else if (!isForked) {
      // Node's fork blocks the event loop, so it waits until the result has gone out.
      setTimeout(() => {
        this.startSpare();
        this.startForkServer();
      }, 0);
    }
  }

  private async takePersistent(atStart: Record<string, string>): Promise<PreparedShell> {
    if (this.persistent?.alive && isDeepStrictEqual(atStart, startOnly(this.given)))
      return { shell: this.persistent, setup: Buffer.alloc(0) };
    const { saved, persistent: previous } = this;
    this.spare?.kill();
    this.forkServer?.stopIfIdle();
    previous?.kill();
    const { env } = this.config;
    this.exports ??= new ExportsPipe(await this.fifos.take());
    this.persistent = await Shell.start(this.config, { ...(saved ? startOnly(env) : env), ...atStart }, this.exports);
    this.given = saved?.given ?? {};
    const shell = this.persistent;
    if (!saved)
      return {
        shell,
        setup: Buffer.from(`${enter(this.config.workDir)}\n`),
        ...(previous && { note: replacedNote(true) }),
      };

    const directory = Buffer.from(saved.directory, "latin1");
    const stillThere = attempt(() => asUser(this.config, () => statSync(directory).isDirectory())) ?? false;
    const script = `${enter(stillThere ? saved.directory : this.config.workDir)}\n${saved.exports}\nPWD=$(pwd)\n`;
    return { shell, setup: Buffer.from(script, "latin1"), note: replacedNote(stillThere) };
  }

  private save(state: ShellState | undefined): void {
    if (!state || (state.directory === this.saved?.directory && state.exports === this.saved.exports)) return;
    this.saved = { ...state, given: this.given };
    attempt(() => writeFileSync(this.stateFile, JSON.stringify(this.saved), { mode: 0o600 }));
  }

  private startForkServer(): void {
    // If this fails, the next command starts its own shell.
    if (!this.forkServer?.alive) this.forkServer = attempt(() => ForkServer.start(this.config));
  }

  private startSpare(): void {
    if (this.spare?.alive) return;
    Shell.start(this.config, this.config.env).then(
      (shell) => {
        this.spare = shell;
      },
      // The next command starts its own shell, and reports the cause if that fails too.
      () => {},
    );
  }
}

/** Returns the variables that a shell can only be started with, such as `discovery.type`. */
const startOnly = (env: Record<string, string>): Record<string, string> =>
  Object.fromEntries(Object.entries(env).filter(([name]) => !isShellName(name)));

const replacedNote = (keptDirectory: boolean): string =>
  "The previous shell ended, so this command ran in a new one. " +
  `${keptDirectory ? "The working directory and exported" : "The working directory no longer exists. Exported"} ` +
  "variables are as they were before the command that ended it; other variables, functions, options and job numbers are lost.";
