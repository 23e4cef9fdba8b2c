import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type InputRequiredResult,
  inputRequired,
  inputResponse,
  type McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import { describeCall } from "../protocol/approval-text.js";
import type { Approval } from "../protocol/approvals.js";
import { decision } from "../protocol/approvals.js";
import { ApiError, errors } from "../protocol/errors.js";
import type { ExecRequest } from "../protocol/exec.js";
import { sha256 } from "../util/hash.js";
import { seal, unseal } from "../util/seal.js";
import type { Connection } from "./connection.js";

/** Approval by the client's user, in two rounds of one call: the first is answered with a question, the second runs. */

export interface ShellCall {
  containerId: string;
  request: ExecRequest;
}

interface State {
  callId: string;
  expiresAt: number;
}

const QUESTION = "approval";

const form = z.object({
  approve: z.boolean().describe("Run it"),
  reason: z.string().optional().describe("If not, why"),
});

/** The secret depends on the key and the exact call, so a state cannot be used for any other. */
const secretFor = ({ deps, caller }: Connection, call: ShellCall): string =>
  `${deps.store.secret} mcp ${sha256(JSON.stringify([caller.tenant, caller.keyId, call]))}`;

/**
 * Older revisions declare capabilities only in the handshake, which over HTTP was a separate request and is not known
 * here.
 */
export function canAskUser({ server }: McpServer, { mcpReq }: ServerContext): boolean {
  const envelope: Record<string, unknown> = mcpReq.envelope ?? {};
  const declared = envelope[CLIENT_CAPABILITIES_META_KEY] as ClientCapabilities | undefined;
  const elicitation = (declared ?? server.getClientCapabilities())?.elicitation;
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

export async function askUser(
  connection: Connection,
  call: ShellCall,
  callId: string,
  approval: Approval,
  canAsk: boolean,
): Promise<InputRequiredResult> {
  const { caller, deps } = connection;
  if (!canAsk) {
    await deps.approvals.cancel(approval.id);
    throw cannotAsk();
  }
  const state: State = { callId, expiresAt: Date.now() + caller.settings.approval_timeout_ms };
  const message = `Run this in the container ${call.containerId}?\n\n${describeCall(approval)}`;
  return inputRequired({
    inputRequests: { [QUESTION]: inputRequired.elicit({ message, requestedSchema: form }) },
    requestState: seal(secretFor(connection, call), state),
  });
}

/** Records the user's answer, and resolves with the id of the call that it is for. The gate then acts on it. */
export async function recordAnswer(
  connection: Connection,
  call: ShellCall,
  sealed: string,
  responses: Record<string, unknown> | undefined,
): Promise<string> {
  const { approvals } = connection.deps;
  const state = unseal<State>(secretFor(connection, call), sealed);
  if (!state) throw askAgain("This requestState was not made for this key and these arguments.");
  if (state.expiresAt < Date.now()) throw askAgain("The answer came too late (approval_timeout_ms).");
  const reply = inputResponse(responses, QUESTION);
  if (reply.kind !== "elicit") throw askAgain(`inputResponses has no answer to '${QUESTION}'.`);

  const given = reply.action === "accept" ? decision.safeParse(reply.content).data : undefined;
  const asked = await approvals.findForCall(connection.caller.tenant, state.callId);
  if (!asked) throw askAgain("The question is no longer on record (retention_days).");
  if (asked.taken && asked.status === "approved") throw askAgain("This approval has been used.");
  await approvals.answer(connection.caller, asked, given ?? { approve: false });
  return state.callId;
}

const askAgain = (cause: string) =>
  errors.invalid("requestState", `${cause} Nothing was run now. Call the tool without requestState to ask again.`);

const cannotAsk = () =>
  new ApiError(
    403,
    "approval_required",
    "The command needs the user's approval, and this client cannot be asked, so it was not run. Use a client that " +
      "declares form elicitation (over HTTP, with MCP revision 2026-07-28), or set approval to 'operator'.",
  );
