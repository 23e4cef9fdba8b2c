import type { Activity } from "../containers/activity.js";
import type { CallLog } from "../turn-log/call-log.js";
import type { Permitted } from "./authorize.js";
import type { ProgramKind } from "./request.js";

/** What the gate hands to the function that runs a program. `signal` fires when the program must be killed. */
export interface Execution<Kind extends ProgramKind> extends Permitted<Kind> {
  log: CallLog;
  activity: Activity;
}
