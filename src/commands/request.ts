import type { RecordedCall } from "../approvals/approval-row.js";
import type { ProcessRequest } from "../channel/processes.js";
import type { PlannedContainer, ServiceConfig } from "../containers/config.js";
import type { RunningContainer } from "../containers/running-container.js";
import type { ExecRequest, RawExecRequest } from "../protocol/exec.js";
import type { CreateProcessRequest } from "../protocol/processes.js";
import type { Via } from "../turn-log/record.js";

/** What can be started in a sandbox, by kind. */
export interface Programs {
  /** Commands that run in order, with capped output. */
  shell: Omit<ExecRequest, "stream">;
  /** One command whose input and output are streams. */
  raw: RawExecRequest;
  python: { code: string };
  /** Python in a kernel of the caller's choice, whose output is streamed as events. */
  cell: Pick<ExecRequest, "cwd" | "env" | "user"> & { code: string; kernel: string };
  /** A program that outlives its request. */
  process: CreateProcessRequest & Pick<ProcessRequest, "isLogin" | "details">;
  service: ServiceConfig;
}

export type ProgramKind = keyof Programs;

/** A service is authorized before its container exists. */
export type ContainerFor<Kind extends ProgramKind> = Kind extends "service" ? PlannedContainer : RunningContainer;

/** What a front end asks the gate for. */
export interface ProgramRequest<Kind extends ProgramKind = ProgramKind> {
  kind: Kind;
  program: Programs[Kind];
  /** Who wrote the program. With `approval: client`, a caller who sends its own has thereby approved it. */
  author: "caller" | "model";
  via: Via;
  /** Names the call in approvals and the turn log. The supervisor does not run the same id twice. */
  callId: string;
  /** Set if the call can come again with the same id after a restart, as with an `Idempotency-Key`. */
  isRepeatable?: boolean;
  /** Set if the call's approval was asked for earlier. That decision holds even if the policy would now allow the call. */
  hasApproval?: boolean;
  response?: ResponseContext;
}

/** What the gate needs to know of a call that a model made in a response. */
export interface ResponseContext {
  id: string;
  /** False for `store: false`. */
  logsOutput: boolean;
  /** The call as the model wrote it. An approval records it, so that a later turn can run it. */
  call: Pick<RecordedCall, "name" | "arguments" | "carry">;

  /** Set if an earlier call of the step waits for the client. This one must wait too, or they would run out of order. */
  followsPendingCall: boolean;
  /** What a restarted server needs in order to go on waiting for an operator. */
  resumption: object | undefined;
}
