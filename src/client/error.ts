/** A failure of Shellyard or of a request. A command that fails is a result, and not one of these. */
export class ShellyardError extends Error {
  override readonly name = "ShellyardError";
  /** The HTTP status, if a server answered. */
  readonly status: number | undefined;

  constructor(
    message: string,
    readonly code: string | null,
    { status, ...options }: { status?: number | undefined; cause?: unknown } = {},
  ) {
    super(message, options);
    this.status = status;
  }
}
