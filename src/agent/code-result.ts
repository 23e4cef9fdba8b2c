import { textContent } from "../models/model.js";
import type { CodeOutput } from "../protocol/responses/items.js";
import type { ToolResult } from "./events.js";

export const CODE_TOOL = "python";

/** This is also what later turns are shown, so a plot is only named. The turn that makes it adds the picture. */
export function codeResult(codeOutput: CodeOutput[] | null | undefined): ToolResult {
  if (!codeOutput) return { content: textContent("[The output of this call is no longer in the history.]") };
  const lines = codeOutput.map((output) =>
    output.type === "logs" ? output.logs : "[An image was shown to the user.]",
  );
  return { content: textContent(lines.join("\n") || "[The code ran, and printed nothing.]"), codeOutput };
}
