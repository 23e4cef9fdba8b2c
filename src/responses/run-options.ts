import type { Reservation } from "../access/memory-budget.js";
import type { RunIds } from "../protocol/errors.js";
import type { ResponseObject } from "../protocol/responses/responses.js";
import type { EventSink, StreamEvent } from "../protocol/responses/stream-events.js";
import type { Warning } from "../protocol/warnings.js";
import type { ApprovalRow } from "../store/tables.js";
import type { BeforeCall } from "./cut-requests.js";
import type { Origin } from "./input/past.js";

/** What a front end gives a response, beside the request. */
export interface RunOptions {
  id: string;
  /** Absent for a plain request. */
  sink?: EventSink<StreamEvent> | undefined;
  /** Stands in for the request's `conversation` or `previous_response_id`. */
  origin?: Origin | undefined;
  /** Set if the history will be remembered or stored again, and so must not be cut to what this prompt needs. */
  keepsWholePast?: boolean | undefined;
  /** The reservation that already holds the request's body. The response shares it until its end. */
  memory?: Reservation | undefined;
  /** Called before each command and each wait for approval, after which the request is no longer safe to repeat. */
  onEffect?: (() => void) | undefined;
  /** Awaited before each call that runs. */
  beforeCall?: BeforeCall | undefined;
  /** Called once the response exists, and again if its container is deleted. */
  onIds?: ((ids: RunIds) => void) | undefined;
  /** The session key that the front end has found beside the request. */
  sessionKey?: string | undefined;
  /** Called before a wait for an operator. */
  onWait?: (() => void) | undefined;
  /** Called before the first event, with the warnings that are known by then. */
  onWarnings?: ((found: Warning[]) => void) | undefined;
  /** The warnings that the front end has found in the request. */
  warnings?: Warning[] | undefined;
  /** False to record the input and ask no model. */
  generate?: boolean | undefined;
  /** A stored response that was waiting for this approval when its server stopped. */
  resume?: { response: ResponseObject; approval: ApprovalRow; sequence: number } | undefined;
}
