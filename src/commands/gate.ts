import type { Caller } from "../access/caller.js";
import { type Approvals, refusalMessage } from "../approvals/approvals.js";
import { UNKNOWN_OUTCOME } from "../channel/messages.js";
import type { Containers } from "../containers/containers.js";
import type { RunningContainer } from "../containers/running-container.js";
import { ApiError } from "../protocol/errors.js";
import type { CommandResult, ExecRequest, RawExecRequest, RawExecResult } from "../protocol/exec.js";
import type { TurnLog } from "../turn-log/writer.js";
import { onAbort } from "../util/signals.js";
import { rule } from "./policy.js";
import { type RawOptions, rawExec } from "./raw.js";
import { checkAction, type ExecOptions, exec } from "./shell.js";

export interface DirectOptions extends ExecOptions {
  /** Called before a wait for an operator. */
  onWait?(): void;
  /** Whether the call can come again with the same `callId` after a restart, and so find its approval. */
  isRepeatable?: boolean;
}

/** Commands that a caller sends itself, with no model: under the policy, and in the turn log. */
export class DirectCommands {
  constructor(
    private readonly containers: Containers,
    private readonly approvals: Approvals,
    private readonly turnLog: TurnLog,
  ) {}

  /** Where approval is the client's, sending the command is giving it. */
  async run(
    caller: Caller,
    containerId: string,
    request: ExecRequest,
    options: DirectOptions,
  ): Promise<CommandResult[]> {
    const { container, log } = await this.admit(caller, containerId, request, options);
    return exec(container, request, caller.settings, {
      ...options,
      async onResult(index, result) {
        log({ type: "result", call: options.callId, index, ...result });
        await options.onResult?.(index, result);
      },
    });
  }

  /** The turn log gets the command and its outcome. Its streams have no bound, and are left out. */
  async runRaw(
    caller: Caller,
    containerId: string,
    request: RawExecRequest,
    options: RawOptions & { callId: string; onWait(): void },
  ): Promise<RawExecResult> {
    const { command, ...context } = request;
    const { callId, signal, onWait } = options;
    const { container, log } = await this.admit(
      caller,
      containerId,
      { ...context, commands: [command] },
      { callId, signal, onWait },
    );
    let result: RawExecResult | undefined;
    try {
      result = await rawExec(container, request, caller.settings, options);
      return result;
    } finally {
      log({ type: "result", call: callId, index: 0, outcome: result?.outcome ?? UNKNOWN_OUTCOME });
    }
  }

  private async admit(caller: Caller, containerId: string, request: ExecRequest, options: DirectOptions) {
    const { tenant, keyName, settings } = caller;
    const { commands, cwd } = request;
    const container = await this.containers.open(tenant, containerId);
    checkAction(request, container, settings);
    const log = this.turnLog.for({ tenant, key: keyName, session: containerId });

    const ruling = rule(settings, commands);
    if (ruling.action === "deny") {
      log({ type: "denial", commands, reason: ruling.reason });
      throw new ApiError(403, "command_denied", ruling.reason, "commands");
    }
    if (ruling.action === "ask" && settings.approval === "operator")
      await this.awaitOperator(caller, container, request, options);

    log({
      type: "command",
      call: options.callId,
      tool: "exec",
      commands,
      cwd,
      env_names: request.env ? Object.keys(request.env) : undefined,
      stdin: request.stdin?.slice(0, settings.output_length),
    });
    return { container, log };
  }

  private async awaitOperator(
    caller: Caller,
    container: RunningContainer,
    request: ExecRequest,
    options: DirectOptions,
  ): Promise<void> {
    const waiting = new AbortController();
    const cleanUps = [
      container.hold(),
      container.abortOnEnd(waiting),
      onAbort(options.signal, () => waiting.abort(options.signal.reason)),
    ];
    try {
      const asked = await this.approvals.request({
        caller,
        mode: "operator",
        call: {
          id: options.callId,
          name: "shell",
          arguments: JSON.stringify({ ...request, stream: undefined }),
          commands: request.commands,
        },
        containerId: container.id,
        responseId: null,
        resumption: options.isRepeatable ? {} : undefined,
      });
      options.onWait?.();
      const approval = await this.approvals.wait(asked, waiting.signal);
      // A repeat may pass here again, and the supervisor still runs each command once.
      await this.approvals.take(approval);
      if (approval.status !== "approved")
        throw new ApiError(403, "command_rejected", refusalMessage(approval), "commands");
    } finally {
      for (const cleanUp of cleanUps) cleanUp();
    }
  }
}
