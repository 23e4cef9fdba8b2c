import { z } from "zod";
import type { ToolDefinition } from "../models/model.js";
import { parseArguments, type Tool } from "./tool.js";

/** A function of the client's, which also checks the arguments against its own schema. */
export const functionTool = (definition: ToolDefinition): Tool => ({
  definition,
  hosted: false,
  parse(argumentsJson) {
    parseArguments(z.unknown(), argumentsJson);
    return { type: "function" };
  },
});
