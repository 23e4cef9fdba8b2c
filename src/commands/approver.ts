import type { Caller } from "../access/caller.js";
import type { ApprovalRequest } from "../approvals/approvals.js";
import type { PlannedContainer } from "../containers/config.js";
import { containerVariables } from "../containers/config.js";
import type { Approval } from "../protocol/approvals.js";
import type { PolicyDecision } from "./policy.js";
import type { ProgramRequest } from "./request.js";
import type { ProgramSummary } from "./summary.js";
import { pickCodeLoading, showVariables } from "./variables.js";

/** Returns who must approve a call that the policy has not denied, or nothing if it can run at once. */
export function chooseApprover(
  { settings, approvesEverything }: Caller,
  { author, hasApproval, response }: ProgramRequest,
  decision: PolicyDecision,
): Approval["mode"] | undefined {
  const isAsked = decision.action === "ask";
  if (isAsked && settings.approval === "operator") return "operator";
  if (author === "caller") return undefined;
  return isAsked || approvesEverything || hasApproval || response?.followsPendingCall ? "client" : undefined;
}

export function toApprovalRequest(
  caller: Caller,
  container: PlannedContainer,
  { kind, callId, isRepeatable, response }: ProgramRequest,
  { language: _, ...program }: ProgramSummary,
  mode: Approval["mode"],
): ApprovalRequest {
  const call =
    response?.call ??
    (kind === "service"
      ? { name: "service", arguments: JSON.stringify({ ...program, image: container.config.spec.image }) }
      : { name: "shell", arguments: JSON.stringify(program) });
  const containerEnv = showVariables(pickCodeLoading(containerVariables(container.config).sessionEnv));
  // A repeatable call needs nothing stored to resume it, because its caller sends it again.
  const resumption = isRepeatable ? {} : response?.resumption;
  return {
    caller,
    mode,
    call: { ...call, id: callId, commands: program.commands, containerEnv },
    containerId: container.id,
    responseId: response?.id ?? null,
    resumption: mode === "operator" ? resumption : undefined,
  };
}
