import * as z from "zod";
import type { Figure } from "../commands/python/figures.js";
import type { PythonResult } from "../commands/python/interpreter.js";
import type { CodeOutput } from "../protocol/responses/items.js";
import { CODE_TOOL, codeResult } from "./code-result.js";
import type { ToolResult } from "./events.js";
import { SHARING_FILES } from "./shell-tool.js";
import { parseArguments, type Tool } from "./tool.js";

const definition = {
  name: CODE_TOOL,
  description:
    "Runs Python like a notebook cell, in a Linux container whose working directory is /mnt/data. Variables last " +
    "between calls, the value of a last expression is printed, and matplotlib figures are shown to you and the user. " +
    SHARING_FILES,
  parameters: {
    type: "object",
    properties: { code: { type: "string", description: "Python code." } },
    required: ["code"],
  },
};

const modelAction = z.object({ code: z.string() });

export const codeTool = (containerId: string): Tool => ({
  hosted: true,
  definition,
  parse: (argumentsJson) => ({ type: "code", code: parseArguments(modelAction, argumentsJson).code, containerId }),
});

export function pythonResult({ logs, figures }: PythonResult): ToolResult {
  const printed: CodeOutput[] = logs ? [{ type: "logs", logs }] : [];
  return codeResult([...printed, ...figures.map(toOutput)]);
}

const toOutput = ({ png, path }: Figure): CodeOutput =>
  png
    ? { type: "image", url: `data:image/png;base64,${png.toString("base64")}` }
    : { type: "logs", logs: `[shellyard] A figure is too large to show. It is saved as ${path}.` };
