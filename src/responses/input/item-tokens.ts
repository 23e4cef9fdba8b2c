import { countTextTokens, TOKENS_PER_ATTACHMENT, TOKENS_PER_MESSAGE } from "../../agent/compaction/tokens.js";
import type { Item, Part } from "../../protocol/responses/items.js";
import { sum } from "../../util/sum.js";

/** Estimates the tokens that an item adds to a prompt. It errs on the low side, so that no needed item is left unread. */
export function countItemTokens(item: Item): number {
  switch (item.type) {
    case "message":
      return TOKENS_PER_MESSAGE + countContent(item.content);
    case "function_call_output":
    case "custom_tool_call_output":
      return TOKENS_PER_MESSAGE + countContent(item.output);
    case "function_call":
      return countTexts([item.name, item.arguments]);
    case "custom_tool_call":
      return countTexts([item.name, item.input]);
    case "apply_patch_call":
      return countTexts(Object.values(item.operation));
    case "apply_patch_call_output":
      return TOKENS_PER_MESSAGE + countTexts([item.output]);
    case "tool_search_call":
      return countTexts([JSON.stringify(item.arguments)]);
    case "shell_call":
      return countTexts(item.action.commands);
    case "shell_call_output":
      return (
        TOKENS_PER_MESSAGE +
        sum(item.output.map(({ stdout, stderr }) => countTextTokens(stdout) + countTextTokens(stderr)))
      );
    case "code_interpreter_call":
      return countTexts([
        item.code,
        ...(item.outputs ?? []).map((output) => (output.type === "logs" ? output.logs : "")),
      ]);
    case "mcp_call":
      return TOKENS_PER_MESSAGE + countTexts([item.arguments, item.output]);
    case "reasoning":
      return countTexts(item.summary.map(({ text }) => text));
    default:
      return 0;
  }
}

const countTexts = (texts: (string | null | undefined)[]): number =>
  sum(texts.map((text) => countTextTokens(text ?? "")));

/** A file that goes to a container costs next to nothing. */
function countContent(content: string | Part[]): number {
  if (typeof content === "string") return countTextTokens(content);
  const countPart = (part: Part) =>
    "text" in part ? countTextTokens(part.text) : part.type === "input_image" ? TOKENS_PER_ATTACHMENT : 0;
  return sum(content.map(countPart));
}
