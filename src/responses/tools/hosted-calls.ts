import type { Caller } from "../../access/caller.js";
import { type Action, commandsOf, type Verdict } from "../../agent/events.js";
import { type Approvals, refusalMessage } from "../../approvals/approvals.js";
import { rule } from "../../commands/policy.js";
import { hasCredentials } from "../../mcp-client/credentials.js";
import type { ToolCall } from "../../models/model.js";
import type { ApiError } from "../../protocol/errors.js";
import type { CreateResponseRequest, ResponseObject } from "../../protocol/responses.js";
import type { ApprovalRow } from "../../store/tables.js";
import type { LogTurn } from "../../turn-log/record.js";
import { ALREADY_RUN } from "../input/approval-history.js";
import { describeCallLines } from "../output/call-item.js";

const OUT_OF_TURN = "An earlier call is waiting for the user's approval, so this one was not run. Make it again later.";

/** What a restarted server needs to take up a response that was waiting for an operator. */
export interface Resumption {
  keyId: string;
  request: CreateResponseRequest;
}

export interface GateOptions {
  approvals: Approvals;
  caller: Caller;
  request: CreateResponseRequest;
  response: ResponseObject;
  containerId: string | null;
  /** Approvals that the client has given, and whose calls have not run. */
  granted: ApprovalRow[];
  /** The operator's approval that a resumed response was waiting for. */
  resumed: ApprovalRow | undefined;
  /** Whether the container has secrets, which a restart loses. */
  hasSecrets: boolean;
  log: LogTurn;
  onWait(): void;
  signal: AbortSignal;
}

/** Stands between one response's calls and its container: the operator's policy, and approvals. */
export class Gate {
  /** Once one call waits for the client, so do the step's later ones, or they would run out of order. */
  private hasAskedClient = false;
  private isWaitingResumably = false;

  constructor(private readonly options: GateOptions) {}

  async review(call: ToolCall, action: Action): Promise<Verdict> {
    const { approvals, caller, granted, resumed, log } = this.options;
    const commands = commandsOf(action);
    const ruling = rule(caller.settings, commands);
    const grant = granted.find(({ call_id }) => call_id === call.id);
    if (grant && !(await approvals.take(grant))) return { type: "refuse", message: ALREADY_RUN };
    if (ruling.action === "deny") {
      log({ type: "denial", commands, reason: ruling.reason });
      return { type: "refuse", message: `${ruling.reason} Nothing was run.` };
    }
    if (resumed?.call_id === call.id) return this.awaitOperator(resumed);
    const needsApproval =
      action.type === "mcp" ? action.needsApproval : ruling.action === "ask" || caller.approvesEverything;
    if (grant || (!needsApproval && !this.hasAskedClient)) return { type: "run", approvalId: grant?.id };

    // An MCP call is the client's to approve, whoever approves commands. What is the operator's never goes to the client.
    const mode = ruling.action === "ask" && caller.settings.approval === "operator" ? "operator" : "client";
    if (mode === "operator" && this.hasAskedClient) return { type: "refuse", message: OUT_OF_TURN };
    const approval = await this.ask(call, action, mode);
    if (approval.mode === "operator") return this.awaitOperator(approval);
    this.hasAskedClient = true;
    return { type: "ask", approvalId: approval.id };
  }

  /** Whether this error is a stop of the server, from which the next one will resume the response. */
  isSuspendedBy(error: ApiError): boolean {
    return this.isWaitingResumably && error.code === "server_restarted";
  }

  private ask(call: ToolCall, action: Action, mode: ApprovalRow["mode"]): Promise<ApprovalRow> {
    const { approvals, caller, request, response, containerId } = this.options;
    // The response's echo of the tools holds no secrets, so a request that needs its secrets cannot be resumed.
    const resumption: Resumption = { keyId: caller.keyId, request: { ...request, input: [], tools: response.tools } };
    const needsSecrets =
      this.options.hasSecrets || request.tools?.some((tool) => tool.type === "mcp" && hasCredentials(tool));
    const canResume = mode === "operator" && (response.store || response.background) && !needsSecrets;
    const server = action.type === "mcp" ? { label: action.serverLabel, url: action.serverUrl } : undefined;
    return approvals.request({
      caller,
      mode,
      call: { ...call, commands: describeCallLines(call, action), server },
      containerId,
      responseId: response.id,
      resumption: canResume ? resumption : undefined,
    });
  }

  private async awaitOperator(asked: ApprovalRow): Promise<Verdict> {
    const { approvals, onWait, signal } = this.options;
    onWait();
    this.isWaitingResumably = asked.resumption !== null;
    const approval = await approvals.wait(asked, signal);
    this.isWaitingResumably = false;
    if (!(await approvals.take(approval))) return { type: "refuse", message: ALREADY_RUN };
    return approval.status === "approved" ? { type: "run" } : { type: "refuse", message: refusalMessage(approval) };
  }
}
