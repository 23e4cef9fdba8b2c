import type { Refusal } from "../protocol/containers.js";
import { formatTarget, type Target } from "../protocol/domains.js";
import { ApiError } from "../protocol/errors.js";
import { codeOf, messageOf } from "../util/errors.js";

/** A connection that the rules forbid. */
export class RefusalError extends ApiError {
  constructor(
    message: string,
    readonly fix: Refusal["fix"],
  ) {
    super(403, "network_refused", message);
  }
}

export const refusal = (message: string, fix: Refusal["fix"] = null): ApiError => new RefusalError(message, fix);

export const unreachable = (target: Target, cause: unknown): ApiError =>
  cause instanceof ApiError
    ? cause
    : new ApiError(
        502,
        "network_failed",
        `${formatTarget(target)} could not be reached: ${messageOf(cause) || codeOf(cause)}.`,
      );
