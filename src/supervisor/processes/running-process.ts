import { once } from "node:events";
import type { CommandEnding, StreamName, SupervisorConfig } from "../../channel/messages.js";
import type { InputRequest, ProcessRequest, TerminalSize } from "../../channel/processes.js";
import { Mutex } from "../../util/mutex.js";
import type { CommandRunner, Runnable } from "../commands/command-runner.js";
import { notRun } from "../commands/commands.js";
import { withAccount } from "../image-user.js";
import { signal } from "../process-tree.js";
import { spawnTool } from "../user.js";
import { processFailure } from "./failure.js";
import { findReport, launchScript, type Report, sizeArguments } from "./launch-script.js";
import { ProcessInput } from "./process-input.js";
import type { ProcessOutput } from "./process-output.js";

/** The controls of a process, for as long as it runs. */
export class RunningProcess {
  /** Resolves when the program has begun. If it ends first, this never does. */
  readonly started: Promise<void>;
  readonly ended: Promise<CommandEnding>;
  kill = () => {};
  private readonly config: SupervisorConfig;
  private onStarted = () => {};
  private report: Report | undefined;
  private readonly input: ProcessInput | undefined;
  private readonly resizing = new Mutex();

  constructor(
    config: SupervisorConfig,
    runner: CommandRunner,
    request: ProcessRequest,
    private readonly output: ProcessOutput,
  ) {
    this.config = withAccount(config, request.account);
    const input = request.stdin ? new ProcessInput(request.pty !== undefined) : undefined;
    this.input = input;
    this.started = new Promise((resolve) => {
      this.onStarted = resolve;
    });
    const killed = new Promise<void>((resolve) => {
      this.kill = resolve;
    });
    const runnable: Runnable = {
      ...request,
      ...launchScript(config, request),
      persistent: false,
      isProcess: true,
      stdin: input && ((pipe) => void pipe.feed(input.stream)),
    };
    this.ended = runner
      .run(runnable, (stream, bytes) => this.onOutput(stream, bytes), killed)
      .catch(notRun)
      .finally(() => input?.end());
  }

  get pid(): number | null {
    return this.report?.pid ?? null;
  }

  write(request: InputRequest): Promise<void> {
    if (!this.input) throw processFailure("ENOSTDIN");
    return this.input.write(request);
  }

  /** Its shell leads a process group, also inside a terminal. */
  signal(name: NodeJS.Signals): void {
    // A command could forge the report, and a pid under 2 would mean other groups.
    if (!this.report || this.report.pid < 2) return;
    signal(-this.report.pid, name);
    // `script` stops itself when its program is stopped, and would then pass on neither output nor the end.
    const holderPid = this.report.terminal?.holderPid ?? 0;
    if (holderPid > 1 && name !== "SIGSTOP") signal(holderPid, "SIGCONT");
  }

  /** Only the process's user may open the terminal's device. */
  resize(size: TerminalSize): Promise<void> {
    const device = this.report?.terminal?.device;
    if (!device) throw processFailure("ENOTTY");
    return this.resizing.run(async () => {
      await once(await spawnTool(this.config, ["stty", "-F", device, ...sizeArguments(size)], "ignore"), "exit");
    });
  }

  private onOutput(stream: StreamName, bytes: Buffer): Promise<void> | undefined {
    const found = !this.report && stream === "stderr" ? findReport(bytes) : undefined;
    if (found) {
      this.report = found.report;
      this.onStarted();
    }
    return this.output.write(stream, found?.rest ?? bytes);
  }
}
