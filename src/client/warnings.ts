import type { Warning } from "../protocol/warnings.js";

export interface WarningOptions {
  /** Told of each warning from the server. Without it, they go to `process.emitWarning`. */
  onWarning?: ((warning: Warning) => void) | undefined;
}

export const emitProcessWarning = ({ code, message }: Warning): void =>
  process.emitWarning(message, { type: "ShellyardWarning", code });
