import type { ErrorCode } from "../protocol/error-codes.js";

/** The server's codes, and those of failures that the library finds itself. */
export type ShellyardErrorCode =
  | ErrorCode
  | "build_failed"
  | "closed"
  | "connection_failed"
  | "invalid_option"
  | "invalid_pattern"
  | "no_file"
  | "no_ports"
  | "not_found"
  | "not_ready"
  | "output_too_large"
  | "port_in_use"
  | "service_exited";

/** A failure of Shellyard or of a request. A command that fails is a result, and not one of these. */
export class ShellyardError extends Error {
  override readonly name = "ShellyardError";
  /** The HTTP status, if a server answered. */
  readonly status: number | undefined;
  readonly code: ShellyardErrorCode | null;

  // A program may make errors with codes of its own.
  constructor(
    message: string,
    code: ShellyardErrorCode | (string & {}) | null,
    { status, ...options }: { status?: number | undefined; cause?: unknown } = {},
  ) {
    super(message, options);
    this.code = code as ShellyardErrorCode | null;
    this.status = status;
  }
}

/** Makes the error that a server or another thread has reported. As in OpenAI's API, a server gives most 404s no code. */
export const relayedError = (
  { message, code }: { message: string; code: string | null },
  status?: number,
): ShellyardError => new ShellyardError(message, code ?? (status === 404 ? "not_found" : null), { status });
