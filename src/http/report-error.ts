import type { Response } from "express";
import type { Logger } from "pino";
import { ApiError, toApiError } from "../protocol/errors.js";
import { messageOf } from "../util/errors.js";
import type { RequestCounter } from "./observe.js";

export type ReportError = (thrown: unknown) => ApiError;

/** Counts what a request has thrown, logs it if it is the server's fault, and returns it as an error for the caller. */
export function reportError(thrown: unknown, log: Logger, metrics: RequestCounter, response?: Response): ApiError {
  // Express and its parser mark a bad request with a status of their own.
  const { status = 0 } = thrown instanceof ApiError ? {} : ((thrown ?? {}) as { status?: number });
  const error =
    status >= 400 && status < 500
      ? new ApiError(status, null, `The request cannot be read: ${messageOf(thrown)}.`)
      : toApiError(thrown);
  metrics.countError(error);
  if (error.status >= 500 && error.code !== "not_ready" && error.code !== "port_closed")
    log.error({ err: error.cause, request: response?.getHeader("x-request-id") }, error.message);
  return error;
}
