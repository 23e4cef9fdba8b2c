import type { Request, Response } from "express";
import { type ApiError, hasErrorCode } from "../protocol/errors.js";
import { CONNECT_TYPE, endStream, isRpc } from "./sandbox/connect.js";
import { SandboxNotFound } from "./sandboxes.js";

/** Connect's code for each status. */
const RPC_CODES: Record<number, string> = {
  400: "invalid_argument",
  401: "unauthenticated",
  403: "permission_denied",
  404: "not_found",
  409: "failed_precondition",
  413: "invalid_argument",
  429: "resource_exhausted",
  502: "unavailable",
  504: "deadline_exceeded",
};

/** Answers with an error in the form from which the SDK raises its own. `isGone` says that the sandbox has ended or paused. */
export function sendError(
  request: Request,
  response: Response,
  given: ApiError,
  { isControl, isGone }: { isControl: boolean; isGone: boolean },
): void {
  const isMissing = given instanceof SandboxNotFound || isGone || hasErrorCode(given, "container_expired");
  const error = isMissing && !(given instanceof SandboxNotFound) ? new SandboxNotFound() : given;
  const { message } = error;
  // From a sandbox, 502 means that it is gone, and 404 that a file is.
  const status = isControl ? error.status : isMissing ? 502 : error.status === 502 ? 500 : error.status;
  const rpcError = {
    code: error.code === "file_exists" ? "already_exists" : (RPC_CODES[status] ?? "internal"),
    message,
  };

  if (response.writableEnded) return;
  // The SDKs ask whether the sandbox is alive when a stream breaks, and then say so.
  if (response.headersSent && (isMissing || !request.is(CONNECT_TYPE))) response.destroy();
  else if (request.is(CONNECT_TYPE) && !isMissing) endStream(response, rpcError);
  else {
    if (given.retryAfterSeconds) response.setHeader("retry-after", given.retryAfterSeconds);
    // The code interpreter's SDK shows the status line, and not the body.
    response.statusMessage = message.replace(/[^ -~]/g, "?").slice(0, 500);
    response.status(status).json(isRpc(request) ? rpcError : { code: status, message });
  }
}
