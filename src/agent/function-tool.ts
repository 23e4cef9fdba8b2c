import { z } from "zod";
import type { ToolDefinition } from "../models/model.js";
import { parseArguments, type Tool } from "./tool.js";

/** A function that the client runs. The client also checks the arguments against its schema. */
export const functionTool = (definition: ToolDefinition): Tool => ({
  definition,
  hosted: false,
  parse(argumentsJson) {
    parseArguments(z.unknown(), argumentsJson);
    return { type: "function" };
  },
});
