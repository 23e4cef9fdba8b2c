/** Inside Jest, the errors that Node makes are not instances of the global `Error`. */
const isError = (value: unknown): value is Error =>
  value instanceof Error || Object.prototype.toString.call(value) === "[object Error]";

export const messageOf = (error: unknown): string => (isError(error) ? error.message : String(error));

export const codeOf = (error: unknown): unknown => (isError(error) && "code" in error ? error.code : undefined);
