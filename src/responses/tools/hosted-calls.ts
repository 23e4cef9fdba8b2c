import type { Caller } from "../../access/caller.js";
import { type Reservation, RUNNING_WORK_WAIT_MS } from "../../access/memory-budget.js";
import { pythonResult } from "../../agent/code-tool.js";
import type { Emit, HostedAction, McpAction, ToolResult } from "../../agent/events.js";
import { mcpResult } from "../../agent/mcp-tool.js";
import { CallPictures } from "../../agent/pictures.js";
import { shellResult } from "../../agent/shell-tool.js";
import type { CallDecision } from "../../agent/tool.js";
import { MAX_PICTURE_BYTES } from "../../channel/pictures.js";
import type { Permit } from "../../commands/authorize.js";
import type { Programs, ResponseContext } from "../../commands/request.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { hasCredentials } from "../../mcp-client/credentials.js";
import type { ToolCall } from "../../models/model.js";
import { textOf } from "../../models/model.js";
import type { ApiError } from "../../protocol/errors.js";
import type { CommandOutput, CommandResult } from "../../protocol/exec.js";
import type { CreateResponseRequest, ResponseObject } from "../../protocol/responses/responses.js";
import type { ApprovalRow } from "../../store/tables.js";
import type { TurnScope } from "../../turn-log/record.js";
import { sum } from "../../util/sum.js";
import type { ResponseDeps } from "../deps.js";
import type { McpServers } from "./mcp-servers.js";

/** What a restarted server needs in order to resume a response that was waiting for an operator. */
export interface Resumption {
  keyId: string;
  request: CreateResponseRequest;
}

export interface HostedCallsOptions {
  caller: Caller;
  request: CreateResponseRequest;
  response: ResponseObject;
  container: RunningContainer | undefined;
  /** The id of `container` or, if no tool needs one, of the container that the conversation last used. */
  containerId: string | null;
  mcpServers: McpServers;
  logScope: TurnScope;
  memory: Reservation;
  /** The approvals of earlier turns whose calls are now to run. */
  earlierApprovals: ApprovalRow[];
  /** Called before anything that makes the request unsafe to repeat. */
  onEffect(): void;
  /** Awaited before each call that runs. */
  beforeCall(): Promise<void> | undefined;
  /** Called before a wait for an operator. */
  onWait(): void;
  onFigure(path: string): void;
  signal: AbortSignal;
}

/** Translates the calls that a response's model makes into requests to the gate, or to a remote MCP server. */
export class HostedCalls {
  private hasAskedClient = false;
  private isWaitingResumably = false;
  private pictureBytes = 0;

  constructor(
    private readonly deps: Pick<ResponseDeps, "gate" | "approvals" | "callLogs">,
    private readonly options: HostedCallsOptions,
  ) {}

  async authorize(call: ToolCall, action: HostedAction): Promise<CallDecision> {
    const decision = await this.decide(call, action);
    this.isWaitingResumably = false;
    this.hasAskedClient ||= decision.type === "ask";
    if (decision.type === "run") await this.options.beforeCall();
    return decision;
  }

  /** Whether this error is a stop of the server, after which the next one will resume the response. */
  isSuspendedBy(error: ApiError): boolean {
    return this.isWaitingResumably && error.code === "server_restarted";
  }

  private decide(call: ToolCall, action: HostedAction): Promise<CallDecision> {
    const { gate } = this.deps;
    const { onEffect: onStart, onFigure, memory } = this.options;
    const pictures = new CallPictures(this.options.caller.settings.max_pictures);
    switch (action.type) {
      case "shell":
        return this.throughGate(call, "shell", action.shell, async (permit, emit) => {
          const { result } = gate.start(permit, {
            memory,
            onStart,
            onPicture: pictures.add,
            onOutput: (index, stream, text) => void emit({ type: "command.output", index, stream, text }),
            onResult: (index, finished) => emit({ type: "command.end", index, output: withoutDuration(finished) }),
          });
          return this.withPictures(shellResult((await result).map(withoutDuration)), pictures);
        });
      case "code":
        return this.throughGate(call, "python", { code: action.code }, async (permit) => {
          const result = await gate.start(permit, { onStart, onPicture: pictures.add }).result;
          for (const { path, png } of result.figures) {
            onFigure(path);
            pictures.add(png);
          }
          await memory.add(
            result.logs.length + sum(result.figures.map(({ png }) => png?.length ?? 0)),
            RUNNING_WORK_WAIT_MS,
          );
          return this.withPictures(pythonResult(result), pictures);
        });
      case "mcp":
        return this.decideRemote(call, action);
    }
  }

  private async withPictures(result: ToolResult, pictures: CallPictures): Promise<ToolResult> {
    const { memory, caller } = this.options;
    // The prompt lets go of old pictures, so a long turn is charged for no more than one prompt can hold.
    const bytes = Math.min(pictures.bytes, 2 * MAX_PICTURE_BYTES * caller.settings.max_pictures - this.pictureBytes);
    this.pictureBytes += bytes;
    if (bytes > 0) await memory.add(bytes, RUNNING_WORK_WAIT_MS);
    return pictures.attachTo(result);
  }

  private async throughGate<Kind extends "shell" | "python">(
    call: ToolCall,
    kind: Kind,
    program: Programs[Kind],
    run: (permit: Permit<Kind>, emit: Emit) => Promise<ToolResult>,
  ): Promise<CallDecision> {
    const { caller, container, signal } = this.options;
    if (!container) throw new Error("A hosted tool was offered without a container.");

    const response = this.contextFor(call);
    const request = {
      kind,
      program,
      author: "model",
      via: "response",
      callId: call.id,
      hasApproval: this.hasApproval(call),
      response,
    } as const;
    const onWait = ({ resumption }: ApprovalRow) => {
      this.isWaitingResumably = resumption !== null;
      this.options.onWait();
    };
    const answer = await this.deps.gate.authorize(caller, container, request, { signal, onWait });

    if (answer.type === "permit") return { type: "run", run: (emit) => run(answer, emit) };
    if (answer.type === "needs_approval") return { type: "ask", approvalId: answer.approval.id };
    const { message } = answer.error;
    if (answer.by === "limit") return { type: "invalid", message };
    return { type: "refuse", message: answer.by === "policy" ? `${message} Nothing was run.` : message };
  }

  /** A remote tool starts nothing in a sandbox, so the policy does not apply, and only the client approves it. */
  private async decideRemote(call: ToolCall, action: McpAction): Promise<CallDecision> {
    const { approvals, callLogs } = this.deps;
    const { caller, containerId, response, mcpServers, logScope, onEffect, signal } = this.options;
    const commands = [`${action.serverLabel}.${action.name} ${call.arguments || "{}"}`];

    const run = () => {
      const details = { call: call.id, tool: call.name, via: "response", commands } as const;
      const log = callLogs.open(logScope, details, { keepsOutput: response.store });
      return log.closeAfter(async () => {
        onEffect();
        log.markStarted();
        const result = mcpResult(await mcpServers.call(action, signal));
        signal.throwIfAborted();
        log.result({ stdout: textOf(result.content) });
        return result;
      }, signal);
    };
    if (!action.needsApproval && !this.hasAskedClient && !this.hasApproval(call)) return { type: "run", run };

    const recorded = { ...call, commands, server: { label: action.serverLabel, url: action.serverUrl } };
    const outcome = await approvals.obtain(
      { caller, mode: "client", call: recorded, containerId, responseId: response.id },
      { signal },
    );
    if (outcome.type === "refused") return { type: "refuse", message: outcome.message };
    const approvalId = outcome.approval.id;
    return outcome.type === "pending" ? { type: "ask", approvalId } : { type: "run", run, approvalId };
  }

  private contextFor(call: ToolCall): ResponseContext {
    const { response } = this.options;
    return {
      id: response.id,
      logsOutput: response.store,
      call,
      followsPendingCall: this.hasAskedClient,
      resumption: this.resumption(),
    };
  }

  private hasApproval({ id }: ToolCall): boolean {
    return this.options.earlierApprovals.some(({ call_id }) => call_id === id);
  }

  /** Secrets are never stored, so a response that needs any cannot be resumed. */
  private resumption(): Resumption | undefined {
    const { caller, request, response, container } = this.options;
    const network = container?.config.network;
    const needsSecrets =
      (network?.type === "allowlist" && network.secrets.length > 0) ||
      request.tools?.some((tool) => tool.type === "mcp" && hasCredentials(tool));
    if (needsSecrets || !(response.store || response.background)) return undefined;
    return { keyId: caller.keyId, request: { ...request, input: [], tools: response.tools } };
  }
}

const withoutDuration = ({ duration_ms: _, ...output }: CommandResult): CommandOutput => output;
