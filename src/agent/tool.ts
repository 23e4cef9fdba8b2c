import type { z } from "zod";
import type { ToolDefinition } from "../models/model.js";
import { errors, messageOf } from "../protocol/errors.js";
import { parse } from "../protocol/parse.js";
import type { Action, Emit, ToolResult } from "./events.js";

export interface CallContext {
  callId: string;
  emit: Emit;
  signal: AbortSignal;
}

export interface PreparedCall {
  action: Action;
  /** Absent where the client runs the call. */
  run?(context: CallContext): Promise<ToolResult>;
}

export interface Tool {
  definition: ToolDefinition;
  /** Whether the server runs its calls. Otherwise they end the turn, for the client to run. */
  hosted: boolean;
  /** Checks the model's arguments. The `ApiError` that it throws goes back to the model, to correct. */
  prepare(argumentsJson: string): PreparedCall;
}

export function parseArguments<Schema extends z.ZodType>(schema: Schema, argumentsJson: string): z.output<Schema> {
  let value: unknown;
  try {
    value = JSON.parse(argumentsJson || "{}");
  } catch (error) {
    throw errors.invalid(null, `The arguments are not valid JSON: ${messageOf(error)}.`);
  }
  if (typeof value !== "object" || value === null || Array.isArray(value)) {
    throw errors.invalid(null, "The arguments must be a JSON object.");
  }
  return parse(schema, value);
}
