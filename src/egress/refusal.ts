import { formatTarget, type Target } from "../protocol/domains.js";
import { ApiError } from "../protocol/errors.js";
import { codeOf, messageOf } from "../util/errors.js";

export const refusal = (message: string): ApiError => new ApiError(403, "network_refused", message);

export const unreachable = (target: Target, cause: unknown): ApiError =>
  cause instanceof ApiError
    ? cause
    : new ApiError(
        502,
        "network_failed",
        `${formatTarget(target)} could not be reached: ${messageOf(cause) || codeOf(cause)}.`,
      );
