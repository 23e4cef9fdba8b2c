import { Command } from "commander";
import { describeCall } from "../protocol/approval-text.js";
import type { Approval, Decision } from "../protocol/approvals.js";
import { oneLine, prefixLines } from "../util/escape.js";
import { connect, withConnectionFlags } from "./connect.js";
import type { ConnectionFlags } from "./given-url.js";
import { localTime, printJson } from "./print.js";
import { findId } from "./short-ids.js";

interface Flags extends ConnectionFlags {
  all?: boolean;
  json?: boolean;
  reason?: string;
}

const WHOLE_ID = /^mcpr_[0-9a-f]{50}$/;

export function approvalsCommand(): Command {
  const approvals = new Command("approvals")
    .option("--all", "list the decided ones too")
    .option("--json", "print JSON")
    .action(list);
  withConnectionFlags(approvals).configureHelp({ showGlobalOptions: true });

  for (const [name, description] of Object.entries({ approve: "let a command run", reject: "refuse a command" })) {
    approvals
      .command(name)
      .description(description)
      .argument("<id>", "the approval's id, or a unique beginning or end of it")
      .option("--reason <text>", name === "reject" ? "why; the model is told" : "why, for the record")
      .action((id: string, _, command: Command) => {
        const flags = command.optsWithGlobals<Flags>();
        return decide(id, { approve: name === "approve", reason: flags.reason }, flags);
      });
  }
  return approvals;
}

async function list(flags: Flags): Promise<void> {
  const approvals = await connect(flags).listAll<Approval>("/approvals", flags.all ? {} : { status: "pending" });
  if (flags.json) return printJson(approvals);
  console.log(approvals.map(describe).join("\n\n") || (flags.all ? "There are no approvals." : "Nothing is waiting."));
}

async function decide(given: string, decision: Decision, flags: Flags): Promise<void> {
  const server = connect(flags);
  const pendingIds = async () =>
    (await server.listAll<Approval>("/approvals", { status: "pending" })).map(({ id }) => id);
  const id = WHOLE_ID.test(given)
    ? given
    : findId(await pendingIds(), given, "pending approval", "'shellyard approvals' lists them.");
  const decided = await server.json<Approval>("POST", `/approvals/${id}`, decision);
  if (flags.json) printJson(decided);
  else console.log(describe(decided));
}

function describe(approval: Approval): string {
  const { id, status, mode, requested_by, decided_by, reason, created_at, expires_at } = approval;
  const waiting = mode === "client" ? ", for the client to decide" : `, until ${localTime(expires_at * 1000)}`;
  const standing =
    status === "pending" ? waiting : `${decided_by ? ` by ${decided_by}` : ""}${reason ? `: ${reason}` : ""}`;
  return [
    oneLine(id),
    oneLine(`  asked by ${requested_by} at ${localTime(created_at * 1000)}; ${status}${standing}`),
    prefixLines(describeCall(approval), "  "),
  ].join("\n");
}
