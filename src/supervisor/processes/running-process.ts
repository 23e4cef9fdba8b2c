import { once } from "node:events";
import type { CommandEnding, StreamName, SupervisorConfig } from "../../channel/messages.js";
import type { InputRequest, ProcessRequest, TerminalSize } from "../../channel/processes.js";
import { Mutex } from "../../util/mutex.js";
import type { CommandRunner, Runnable } from "../commands/command-runner.js";
import { notRun } from "../commands/commands.js";
import { signal } from "../limits/processes.js";
import { spawnTool, userIds } from "../user.js";
import { processFailure } from "./failure.js";
import { findReport, launchScript, sizeArguments } from "./launch-script.js";
import { ProcessInput } from "./process-input.js";
import type { ProcessOutput } from "./process-output.js";

/** The controls of a process, for as long as it runs. */
export class RunningProcess {
  pid: number | null = null;
  /** Resolves when the program has begun. If it ends first, this never does. */
  readonly started: Promise<void>;
  readonly ended: Promise<CommandEnding>;
  kill = () => {};
  private onStarted = () => {};
  private device = "";
  private readonly input: ProcessInput | undefined;
  private readonly resizing = new Mutex();

  constructor(
    private readonly config: SupervisorConfig,
    runner: CommandRunner,
    request: ProcessRequest,
    private readonly output: ProcessOutput,
  ) {
    const input = request.stdin ? new ProcessInput() : undefined;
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
      .finally(() => input?.stream.end());
  }

  write(request: InputRequest): Promise<void> {
    if (!this.input) throw processFailure("ENOSTDIN");
    return this.input.write(request);
  }

  /** Its shell leads a process group, also inside a terminal. */
  signal(name: NodeJS.Signals): void {
    if (this.pid !== null && this.pid > 1) signal(-this.pid, name);
  }

  /** Only the commands' user may open the terminal's device. */
  resize(size: TerminalSize): Promise<void> {
    if (!this.device) throw processFailure("ENOTTY");
    return this.resizing.run(async () => {
      const options = { ...userIds(this.config), stdio: "ignore" } as const;
      await once(await spawnTool(this.config, ["stty", "-F", this.device, ...sizeArguments(size)], options), "exit");
    });
  }

  private onOutput(stream: StreamName, bytes: Buffer): Promise<void> | undefined {
    const report = this.pid === null && stream === "stderr" ? findReport(bytes) : undefined;
    if (report) {
      this.pid = report.pid;
      this.device = report.device;
      this.onStarted();
    }
    return this.output.write(stream, report?.rest ?? bytes);
  }
}
