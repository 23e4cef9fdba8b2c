import type { Activity } from "../containers/activity.js";
import type { CallLog } from "../turn-log/call-log.js";
import type { Permitted } from "./authorize.js";
import type { ProgramKind } from "./request.js";

/** What the gate hands to the function that runs a program. `signal` fires when nobody wants its result any more. */
export interface Execution<Kind extends ProgramKind> extends Permitted<Kind> {
  /** Fires when the program must be killed: with `signal`, or when someone stops the call, which still gives a result. */
  stop: AbortSignal;
  log: CallLog;
  activity: Activity;
}
