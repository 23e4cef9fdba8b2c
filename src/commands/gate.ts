import type { Caller } from "../access/caller.js";
import type { Activity } from "../containers/activity.js";
import { RunningContainer } from "../containers/running-container.js";
import { ApiError } from "../protocol/errors.js";
import type { CallLogs } from "../turn-log/call-log.js";
import { forwardAbort } from "../util/signals.js";
import type { Authorization, AuthorizeDeps, AuthorizeOptions, Permit } from "./authorize.js";
import { authorize } from "./authorize.js";
import type { Execution } from "./execution.js";
import { describeForLog, logScope } from "./log-records.js";
import { runProcess } from "./processes/start.js";
import { runCell } from "./python/cell.js";
import { runPython } from "./python/interpreter.js";
import { runRaw } from "./raw.js";
import type { ContainerFor, ProgramKind, ProgramRequest } from "./request.js";
import { runService } from "./service.js";
import { runShell } from "./shell.js";
import { showVariables } from "./variables.js";

export interface GateDeps extends AuthorizeDeps {
  callLogs: CallLogs;
  activity: Activity;
}

interface Runners {
  shell: typeof runShell;
  raw: typeof runRaw;
  python: typeof runPython;
  cell: typeof runCell;
  process: typeof runProcess;
  service: typeof runService;
}

type Hooks<Kind extends ProgramKind> = Parameters<Runners[Kind]>[1];
type Result<Kind extends ProgramKind> = Awaited<ReturnType<Runners[Kind]>>;

const RUNNERS: { [Kind in ProgramKind]: (execution: Execution<Kind>, hooks: Hooks<Kind>) => Promise<Result<Kind>> } = {
  shell: runShell,
  raw: runRaw,
  python: runPython,
  cell: runCell,
  process: runProcess,
  service: runService,
};

/** A program that has been started. */
export interface Handle<Ending> {
  result: Promise<Ending>;
  kill(reason: unknown): void;
}

/** The one way to start a caller's program. `authorize` decides, and `start` logs and runs what it has permitted. */
export class Gate {
  /** A container's variables can be large, so they are logged with its first command and not with each. */
  private readonly loggedVariables = new WeakSet<object>();

  constructor(private readonly deps: GateDeps) {}

  authorize<Kind extends ProgramKind>(
    caller: Caller,
    container: ContainerFor<Kind>,
    request: ProgramRequest<Kind>,
    options: AuthorizeOptions,
  ): Promise<Authorization<Kind>> {
    return authorize(this.deps, caller, container, request, options);
  }

  /** Throws if the `command` record cannot be written, so that nothing runs without one. */
  start<Kind extends ProgramKind>(permit: Permit<Kind>, hooks: Hooks<Kind>): Handle<Result<Kind>> {
    const permitted = permit.redeem();
    const { caller, container, request } = permitted;
    const { callLogs, activity } = this.deps;
    const { env } = container.config;
    const container_env = this.loggedVariables.has(env) ? undefined : showVariables(env);
    const log = callLogs.open(
      logScope(caller, container, request),
      { ...describeForLog(request, container.config, caller.settings), container_env },
      { keepsOutput: request.response?.logsOutput },
    );

    this.loggedVariables.add(env);

    const [killer, stopper] = [new AbortController(), new AbortController()];
    forwardAbort(killer.signal, stopper);
    const unlink = forwardAbort(permitted.signal, killer);
    const unlist =
      container instanceof RunningContainer
        ? container.calls.add(request.callId, (reason) => stopper.abort(reason))
        : undefined;
    const execution = { ...permitted, signal: killer.signal, stop: stopper.signal, log, activity };
    return {
      result: log
        .closeAfter(() => RUNNERS[request.kind](execution, hooks), killer.signal)
        .finally(() => {
          unlink();
          unlist?.();
        }),
      kill: (reason) => killer.abort(reason),
    };
  }
}

/** For a front end that has no way to ask the client. Returns the permit, or throws the reason why there is none. */
export function requirePermit<Kind extends ProgramKind>(authorization: Authorization<Kind>): Permit<Kind> {
  if (authorization.type === "permit") return authorization;
  if (authorization.type === "denied") throw authorization.error;
  throw new ApiError(
    403,
    "approval_required",
    "The command needs the client's approval, which this route cannot ask for.",
  );
}
