import type { CodeOutput, Item, Part } from "../protocol/responses/items.js";
import { cutJson, cutText } from "../util/text.js";

/** Twice what the `digest` strategy keeps, so that it gives the same prompt from a digest as from the whole item. */
const TEXT_LENGTH = 480;

/**
 * Returns an item without what a prompt leaves out of old items: the middle of a call's texts, and images and files
 * that travel inside it. A message keeps all its text.
 */
export function toDigest(item: Item): Item {
  switch (item.type) {
    case "message":
      return { ...item, content: cutContent(item.content, (text) => text) };
    case "function_call_output":
    case "custom_tool_call_output":
      return { ...item, output: cutContent(item.output, cut) };
    case "function_call":
      return { ...item, arguments: cutJson(item.arguments, TEXT_LENGTH) };
    case "custom_tool_call":
      return { ...item, input: cut(item.input) };
    case "apply_patch_call":
      return "diff" in item.operation
        ? { ...item, operation: { ...item.operation, diff: cut(item.operation.diff) } }
        : item;
    case "apply_patch_call_output":
      return { ...item, output: item.output && cut(item.output) };
    case "mcp_call":
      return { ...item, arguments: cutJson(item.arguments, TEXT_LENGTH), output: item.output && cut(item.output) };
    case "shell_call":
      return { ...item, action: { ...item.action, commands: item.action.commands.map(cut) } };
    case "shell_call_output":
      return {
        ...item,
        output: item.output.map((output) => ({ ...output, stdout: cut(output.stdout), stderr: cut(output.stderr) })),
      };
    case "code_interpreter_call":
      return { ...item, code: item.code && cut(item.code), outputs: item.outputs?.map(cutCodeOutput) };
    case "compaction":
      return { ...item, encrypted_content: "" };
    default:
      return item;
  }
}

/** A private key can be masked only while it is whole. */
const cut = (text: string): string => (text.includes("PRIVATE KEY") ? text : cutText(text, TEXT_LENGTH));

const cutCodeOutput = (output: CodeOutput): CodeOutput =>
  output.type === "logs" ? { ...output, logs: cut(output.logs) } : { ...output, url: "" };

function cutContent(content: string | Part[], shorten: (text: string) => string): string | Part[] {
  if (typeof content === "string") return shorten(content);
  return content.map((part): Part => {
    if ("text" in part) return { ...part, text: shorten(part.text) };
    if (part.type === "input_image" && part.image_url) return removedPart("image");
    return part.type === "input_file" && part.file_data ? removedPart("file") : part;
  });
}

const removedPart = (kind: string): Part => ({ type: "input_text", text: `[${kind} removed to fit the context]` });
