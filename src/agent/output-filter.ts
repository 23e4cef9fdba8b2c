import type { Message } from "../models/model.js";

/** Passes the text of a tool's result through the filter. Any other message is returned as it is. */
export function filterOutput(message: Message, filter: ((text: string) => string) | undefined): Message {
  if (!filter || message.role !== "tool") return message;
  return {
    ...message,
    content: message.content.map((part) => (part.type === "text" ? { ...part, text: filter(part.text) } : part)),
    shellOutput: message.shellOutput?.map((output) => ({
      ...output,
      stdout: filter(output.stdout),
      stderr: filter(output.stderr),
    })),
  };
}
