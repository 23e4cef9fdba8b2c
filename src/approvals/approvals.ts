import { EventEmitter, once } from "node:events";
import type { Caller } from "../access/caller.js";
import type { Servers } from "../peers/servers.js";
import type { Approval, Decision, ListApprovalsQuery } from "../protocol/approvals.js";
import { type Page, toPage } from "../protocol/common.js";
import { ApiError, errors, hasErrorCode } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";
import type { ApprovalStore } from "../store/approval-store.js";
import type { ApprovalRow } from "../store/tables.js";
import type { TurnLog } from "../turn-log/writer.js";
import { unlessAborted } from "../util/signals.js";
import { DAY_MS } from "../util/time.js";
import type { RecordedCall } from "./approval-row.js";
import { ALREADY_RUN, recordedCall, refusalMessage, toApproval } from "./approval-row.js";

const POLL_MS = 500;

export interface ApprovalRequest {
  caller: Caller;
  mode: Approval["mode"];
  call: RecordedCall;
  containerId: string | null;
  responseId: string | null;
  /** What a restarted server needs in order to go on waiting. Without it, a restart cancels an operator's approval. */
  resumption?: object | undefined;
}

export interface ObtainOptions {
  signal: AbortSignal;
  /** Called before a wait for an operator. */
  onWait?: ((approval: ApprovalRow) => void) | undefined;
  /** Lets a repeat of the call use the approval again. That is safe where the supervisor runs each command id once. */
  isRepeatable?: boolean | undefined;
}

export type ApprovalOutcome =
  | { type: "approved"; approval: ApprovalRow }
  | { type: "refused"; message: string }
  /** The client has yet to answer. */
  | { type: "pending"; approval: ApprovalRow };

/** Requests for approval, and their decisions. Both are stored, and both go in the turn log. */
export class Approvals {
  private readonly decisions = new EventEmitter().setMaxListeners(0);

  constructor(
    private readonly store: ApprovalStore,
    private readonly turnLog: TurnLog,
    private readonly servers: Servers,
  ) {}

  /**
   * Asks for a call's approval, or finds the one that it has. An operator's decision is waited for. A client's is not:
   * the front end presents the question, and calls this again once the client has answered.
   */
  async obtain(request: ApprovalRequest, { signal, onWait, isRepeatable }: ObtainOptions): Promise<ApprovalOutcome> {
    let approval = await this.findOrCreate(request);
    if (approval.mode === "operator") {
      onWait?.(approval);
      approval = await this.wait(approval, signal);
    }
    if (approval.status === "pending") return { type: "pending", approval };

    const isFirstUse = await this.store.take(approval.id);
    if (approval.status !== "approved") return { type: "refused", message: refusalMessage(approval) };
    return isFirstUse || isRepeatable ? { type: "approved", approval } : { type: "refused", message: ALREADY_RUN };
  }

  findForCall(tenant: string, callId: string): Promise<ApprovalRow | undefined> {
    return this.store.find(tenant, "call_id", callId);
  }

  private async findOrCreate({
    caller,
    mode,
    call,
    containerId,
    responseId,
    resumption,
  }: ApprovalRequest): Promise<ApprovalRow> {
    const known = await this.findForCall(caller.tenant, call.id);
    if (known) return known;
    const { approval_timeout_ms, retention_days } = caller.settings;
    const row: ApprovalRow = {
      id: newId("mcp_approval_request"),
      tenant: caller.tenant,
      mode,
      status: "pending",
      taken: 0,
      call_id: call.id,
      call: JSON.stringify(call),
      container_id: containerId,
      response_id: responseId,
      resumption: resumption ? JSON.stringify(resumption) : null,
      owner: this.servers.ownId,
      requested_by: caller.keyName,
      decided_by: null,
      reason: null,
      created_at: Date.now(),
      decided_at: null,
      expires_at: Math.round(Date.now() + (mode === "operator" ? approval_timeout_ms : retention_days * DAY_MS)),
    };
    await this.store.insert(row);
    this.log(row);
    return row;
  }

  /** Resolves once it is decided or has expired. If the signal fires first, it is cancelled, unless it can be resumed. */
  private async wait({ tenant, id, resumption }: ApprovalRow, signal: AbortSignal): Promise<ApprovalRow> {
    const listening = new AbortController();
    const decided = once(this.decisions, id, { signal: listening.signal }).catch(() => {});
    // Only the store tells of a decision that was made on another server.
    const poll = this.servers.hasPeers ? setInterval(() => this.announceIfDecided(tenant, id), POLL_MS) : undefined;
    try {
      if ((await this.find(tenant, id)).status === "pending") await unlessAborted(decided, signal);
      return await this.find(tenant, id);
    } catch (error) {
      if (!resumption || !hasErrorCode(error, "server_restarted")) await this.cancel(id);
      throw error;
    } finally {
      clearInterval(poll);
      listening.abort();
    }
  }

  /** Makes sure that the call never runs, whatever has been decided. */
  async cancel(id: string): Promise<void> {
    await this.settle(id, { status: "cancelled", decided_by: null, reason: null });
    await this.store.take(id);
  }

  /** Records an operator's decision, after checking that the key may make it. */
  async decide(caller: Caller, id: string, decision: Decision): Promise<Approval> {
    const row = await this.find(caller.tenant, id);
    if (caller.role !== "approver") {
      throw new ApiError(
        403,
        "forbidden",
        "This key may not approve. Use the owner's, or one made with 'shellyard keys create --role approver'.",
      );
    }
    if (row.mode === "client")
      throw errors.invalid(null, "This approval is the client's to give, with an mcp_approval_response item.");
    const decided = await this.answer(caller, row, decision);
    if (decided.status !== (decision.approve ? "approved" : "rejected")) {
      const by = decided.decided_by ? ` The key '${decided.decided_by}' decided first, so this changed nothing.` : "";
      throw errors.conflict("already_decided", `The approval '${id}' is already ${decided.status}.${by}`);
    }
    return toApproval(decided);
  }

  /** Records a decision, unless one was made before. Resolves with the decision that counts. */
  async answer({ keyName }: Caller, row: ApprovalRow, { approve, reason = null }: Decision): Promise<ApprovalRow> {
    if (row.status !== "pending") return row;
    if (row.expires_at < Date.now()) await this.expire(row);
    else await this.settle(row.id, { status: approve ? "approved" : "rejected", decided_by: keyName, reason });
    return this.find(row.tenant, row.id);
  }

  async retrieve(tenant: string, id: string): Promise<Approval> {
    return toApproval(await this.find(tenant, id));
  }

  async list(tenant: string, query: ListApprovalsQuery): Promise<Page<Approval>> {
    return toPage((await this.store.list(tenant, query)).map(toApproval), query.limit);
  }

  async expireOverdue(): Promise<void> {
    for (const row of await this.store.overdue(Date.now())) await this.expire(row);
  }

  private async announceIfDecided(tenant: string, id: string): Promise<void> {
    const row = await this.find(tenant, id).catch(() => undefined);
    if (row && row.status !== "pending") this.decisions.emit(id);
  }

  private expire({ id }: ApprovalRow): Promise<void> {
    return this.settle(id, { status: "expired", decided_by: null, reason: null });
  }

  private async settle(id: string, decision: Parameters<ApprovalStore["decide"]>[1]): Promise<void> {
    const row = await this.store.decide(id, decision);
    if (!row) return;
    try {
      this.log(row);
    } finally {
      this.decisions.emit(id);
    }
  }

  private async find(tenant: string, id: string): Promise<ApprovalRow> {
    const row = await this.store.find(tenant, "id", id);
    if (!row) throw errors.notFound("Approval", id);
    return row;
  }

  private log(row: ApprovalRow): void {
    const { id, tenant, status, reason, container_id, response_id } = row;
    const scope = {
      tenant,
      key: row.requested_by,
      session: container_id ?? response_id ?? id,
      response: response_id ?? undefined,
    };
    this.turnLog.for(scope)({
      type: "approval",
      id,
      status,
      commands: recordedCall(row).commands,
      by: row.decided_by,
      reason,
    });
  }
}
