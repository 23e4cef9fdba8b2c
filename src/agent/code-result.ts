import { textContent } from "../models/model.js";
import type { CodeOutput } from "../protocol/items.js";
import type { ToolResult } from "./events.js";

export const CODE_TOOL = "python";

/** Plots go to the user. The model is only told of them, since many models cannot see. */
export function codeResult(codeOutput: CodeOutput[] | null | undefined): ToolResult {
  if (!codeOutput) return { content: textContent("[The output of this call is no longer in the history.]") };
  const lines = codeOutput.map((output) =>
    output.type === "logs" ? output.logs : "[An image was shown to the user.]",
  );
  return { content: textContent(lines.join("\n") || "[The code ran, and printed nothing.]"), codeOutput };
}
