import type * as z from "zod";
import type { ToolDefinition } from "../models/model.js";
import { errors } from "../protocol/errors.js";
import { parse } from "../protocol/parse.js";
import { messageOf } from "../util/errors.js";
import type { Action, Emit, ToolResult } from "./events.js";

/** What is to become of a call that the server would run. */
export type CallDecision =
  /** `approvalId` is set if the client approved the call. */
  | { type: "run"; run(emit: Emit): Promise<ToolResult>; approvalId?: string | undefined }
  /** The call is over a limit. The model is asked to correct it. */
  | { type: "invalid"; message: string }
  | { type: "refuse"; message: string }
  /** The turn ends, for the client to decide. */
  | { type: "ask"; approvalId: string };

export interface Tool {
  definition: ToolDefinition;
  /** Whether the server runs its calls. Otherwise they end the turn, for the client to run. */
  hosted: boolean;
  /** Checks the model's arguments. The `ApiError` that it throws goes back to the model, to correct. */
  parse(argumentsJson: string): Action;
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
