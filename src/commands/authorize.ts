import type { Caller } from "../access/caller.js";
import { toApproval } from "../approvals/approval-row.js";
import type { Approvals } from "../approvals/approvals.js";
import type { ContainerVariables, PlannedContainer } from "../containers/config.js";
import { containerVariables } from "../containers/config.js";
import { RunningContainer } from "../containers/running-container.js";
import type { Approval } from "../protocol/approvals.js";
import { ApiError } from "../protocol/errors.js";
import type { Authorized } from "../sandbox/authorized.js";
import type { ApprovalRow } from "../store/tables.js";
import type { TurnLog } from "../turn-log/writer.js";
import { frozenCopy } from "../util/json.js";
import { forwardAbort } from "../util/signals.js";
import { chooseApprover, toApprovalRequest } from "./approver.js";
import { findExceededLimit } from "./limits.js";
import { logScope } from "./log-records.js";
import { evaluatePolicy } from "./policy.js";
import type { ContainerFor, ProgramKind, ProgramRequest } from "./request.js";
import { summarize } from "./summary.js";
import { showVariables } from "./variables.js";

export interface AuthorizeDeps {
  approvals: Approvals;
  turnLog: TurnLog;
}

export interface AuthorizeOptions {
  /** Ends a wait for an operator and, once the program has started, kills it. */
  signal: AbortSignal;
  /** Called before a wait for an operator. */
  onWait?: ((approval: ApprovalRow) => void) | undefined;
}

export interface Denied {
  type: "denied";
  by: "limit" | "policy" | "approval";
  error: ApiError;
}

/** The client must approve first. The front end presents the question, and asks the gate again with the same call id. */
export interface NeedsApproval {
  type: "needs_approval";
  approval: Approval;
}

export type Authorization<Kind extends ProgramKind> = Permit<Kind> | Denied | NeedsApproval;

/** What a permit holds. */
export interface Permitted<Kind extends ProgramKind> {
  caller: Caller;
  container: ContainerFor<Kind>;
  request: ProgramRequest<Kind>;
  /** The container's variables as they were when the request was checked. */
  variables: ContainerVariables;
  signal: AbortSignal;
  /** Gives a message for the supervisor the type that `Sandbox` demands. */
  stamp<Message>(message: Message): Authorized<Message>;
}

/** The right to start one program, once. Only the type is exported, so only `authorize` can make one. */
class Permit<Kind extends ProgramKind> {
  readonly type = "permit";
  #permitted: Permitted<Kind> | undefined;

  constructor(
    caller: Caller,
    container: ContainerFor<Kind>,
    request: ProgramRequest<Kind>,
    variables: ContainerVariables,
    signal: AbortSignal,
  ) {
    const stamp = <Message>(message: Message) => message as Authorized<Message>;
    this.#permitted = { caller, container, request, variables, signal, stamp };
  }

  redeem(): Permitted<Kind> {
    const permitted = this.#permitted;
    if (!permitted) throw new Error("A permit starts one program, and this one has been used.");
    this.#permitted = undefined;
    return permitted;
  }
}

export type { Permit };

/** Decides whether a program may start: first the limits, then the policy, then approval. */
export async function authorize<Kind extends ProgramKind>(
  { approvals, turnLog }: AuthorizeDeps,
  caller: Caller,
  container: ContainerFor<Kind>,
  given: ProgramRequest<Kind>,
  options: AuthorizeOptions,
): Promise<Authorization<Kind>> {
  // What is checked is what runs, whatever happens to the front end's object meanwhile.
  const request = Object.freeze({ ...given, program: frozenCopy(given.program) });
  const { config } = container;
  const summary = summarize(request, config);
  const variables = containerVariables(config);
  const permit = () => new Permit(caller, container, request, variables, options.signal);

  // Released servers put no limit on a service, so `ContainerFactory` warns of a long one instead.
  const exceeded = request.kind !== "service" && findExceededLimit(summary, config.spec, caller.settings);
  if (exceeded) return { type: "denied", by: "limit", error: exceeded };

  const variableNames = Object.keys({ ...variables.sessionEnv, ...summary.env });
  const decision = evaluatePolicy(caller.settings, { ...summary, variableNames });
  if (decision.action === "deny") {
    const earlier = request.hasApproval && (await approvals.findForCall(caller.tenant, request.callId));
    if (earlier) await approvals.cancel(earlier.id);
    turnLog.for(logScope(caller, container, request))({
      type: "denial",
      call: request.callId,
      via: request.via,
      commands: summary.commands,
      env: showVariables(summary.env),
      reason: decision.reason,
    });
    return deny("policy", request, decision.reason);
  }

  const approver = chooseApprover(caller, request, decision);
  if (!approver) return permit();
  if (approver === "operator" && request.response?.followsPendingCall) return deny("approval", request, OUT_OF_ORDER);

  const asking = toApprovalRequest(caller, container, request, summary, approver);
  const outcome = await whileHeld(container, options.signal, (signal) =>
    approvals.obtain(asking, { signal, onWait: options.onWait, isRepeatable: request.isRepeatable }),
  );
  if (outcome.type === "pending") return { type: "needs_approval", approval: toApproval(outcome.approval) };
  return outcome.type === "approved" ? permit() : deny("approval", request, outcome.message);
}

const OUT_OF_ORDER =
  "An earlier call is waiting for the user's approval, so this one was not run. Make it again later.";

function deny(by: "policy" | "approval", { kind }: ProgramRequest, message: string): Denied {
  const code = by === "policy" ? "command_denied" : "command_rejected";
  return { type: "denied", by, error: new ApiError(403, code, message, kind === "service" ? "service" : "commands") };
}

/** A container does not expire while its call waits for a decision, and the wait ends if the container does. */
async function whileHeld<Result>(
  container: RunningContainer | PlannedContainer,
  signal: AbortSignal,
  wait: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  if (!(container instanceof RunningContainer)) return wait(signal);
  const waiting = new AbortController();
  const cleanUps = [container.hold(), forwardAbort(container.ended, waiting), forwardAbort(signal, waiting)];
  try {
    return await wait(waiting.signal);
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
}
