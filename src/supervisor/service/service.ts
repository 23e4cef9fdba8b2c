import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { constants, setPriority } from "node:os";
import type { ServiceOutput, ServiceStatus } from "../../channel/messages.js";
import { MAX_SERVICE_LOG_BYTES, type ServiceRequest, type SupervisorConfig } from "../../channel/messages.js";
import { attempt } from "../errors.js";
import { resolveUser, withAccount } from "../image-user.js";
import { withProxy } from "../network/proxy-setup.js";
import { listProcesses } from "../process-tree.js";
import type { Fifos } from "../shell/fifos.js";
import { OutputPipe } from "../shell/output-pipe.js";
import { COMMAND_NICENESS } from "../shell/shell.js";
import { asOwner, spawnAsUser } from "../user.js";
import { LogTail } from "./log-tail.js";

/** The image's own program, run as the engine would run it. It starts again only if the whole sandbox does. */
export class Service {
  private started: Promise<void> | undefined;
  private running = false;
  private exitCode: number | null = null;
  private logs: LogTail | undefined;
  private readonly file: string;

  constructor(
    private readonly config: SupervisorConfig,
    private readonly fifos: Fifos,
  ) {
    this.file = `${config.stateDir}/service.json`;
    attempt(() => this.start(JSON.parse(readFileSync(this.file, "utf8"))).catch(() => {}));
  }

  get exists(): boolean {
    return this.started !== undefined;
  }

  /** A repeat changes nothing. */
  start(request: ServiceRequest): Promise<void> {
    this.started ??= this.launch(request);
    return this.started;
  }

  async state(): Promise<ServiceStatus> {
    await this.started;
    // The first process adopts a daemon. One that a command has started, which has a tag, counts too.
    const has_daemon = this.running
      ? undefined
      : listProcesses(this.config).some(({ parent, tag }) => parent === 1 || tag !== undefined);
    return { running: this.running, exit_code: this.exitCode, has_daemon, logs: this.logs?.toString() ?? "" };
  }

  async output(after: number): Promise<ServiceOutput> {
    await this.started;
    const { start = 0, bytes } = this.logs?.read(after) ?? {};
    return { start, base64: bytes?.toString("base64") ?? "", running: this.running };
  }

  private async launch(request: ServiceRequest): Promise<void> {
    const { config } = this;
    const { image } = config;
    if (!image) throw new Error("only a container can run a service");
    const [program, ...args] = [...image.entrypoint, ...(request.command ?? image.cmd)];
    if (!program)
      throw new Error(
        `${config.pod ? "Kubernetes does not tell its ENTRYPOINT" : "it has no ENTRYPOINT and no CMD"}. Give 'service.command'`,
      );
    const account = resolveUser(image.user);
    if (account.uid === 0 && !request.mayBeRoot)
      throw new Error("its user is root. Give it another USER, or have the operator allow this with the setting root");

    const asService = withAccount(config, account);
    const { USER: _, ...imageEnv } = config.env;
    const env = request.usesProxy ? withProxy(config, request.env) : request.env;
    const logs = new LogTail(MAX_SERVICE_LOG_BYTES);
    const path = await this.fifos.take();
    // It stays open after the program has ended, for the sake of any daemon that it left.
    const pipe = new OutputPipe(path, () => {});
    pipe.lend((bytes) => logs.write(bytes));
    attempt(() => mkdirSync(image.workDir, { recursive: true }));
    const output = openSync(path, "w");
    const child = spawnAsUser(asService, [program, ...args], {
      cwd: image.workDir,
      env: { ...imageEnv, HOME: image.home ?? account.home, ...env },
      detached: true,
      stdio: ["ignore", output, output],
    });
    closeSync(output);
    const { pid } = child;
    if (pid === undefined) {
      const [error] = await once(child, "error");
      throw new Error(`'${program}' cannot be started (${error.code}). Check its ENTRYPOINT, CMD and WORKDIR`);
    }

    // Like a command, it yields to the supervisor, and is killed before it when memory runs out.
    asOwner(asService, () => writeFileSync(`/proc/${pid}/oom_score_adj`, "1000"));
    asOwner(asService, () => setPriority(pid, COMMAND_NICENESS));
    this.logs = logs;
    this.running = true;
    child.on("exit", (code, signal) => {
      pipe.flush();
      this.running = false;
      this.exitCode = code ?? 128 + constants.signals[signal ?? "SIGKILL"];
    });
    attempt(() => writeFileSync(this.file, JSON.stringify(request), { mode: 0o600 }));
  }
}
