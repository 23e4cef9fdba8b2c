import type { ContentPart, Message } from "../../models/model.js";
import { memoize } from "../../util/memoize.js";
import { cutJson, cutText } from "../../util/text.js";
import { createGroup, type Group } from "./groups.js";

const MIN_CUT_LENGTH = 16;
const DIGEST_LENGTH = 240;

function cutMessage(message: Message, length: number, keepsAttachments: boolean): Message {
  if (message.role === "assistant") {
    return {
      ...message,
      text: cutText(message.text, length),
      // An upstream that signs its reasoning wants it back unchanged, which it gets from `carry`.
      reasoning: message.reasoning.map((thought) => ({ ...thought, text: cutText(thought.text, length) })),
      calls: message.calls.map((call) => ({ ...call, arguments: cutJson(call.arguments, length) })),
    };
  }
  const content = message.content.map((part): ContentPart => {
    if (part.type === "text") return { ...part, text: cutText(part.text, length) };
    return keepsAttachments ? part : { type: "text", text: `[${part.type} removed to fit the context]` };
  });
  if (message.role !== "tool" || !message.shellOutput) return { ...message, content };
  const share = length / 2 / message.shellOutput.length;
  const shellOutput = message.shellOutput.map((output) => ({
    ...output,
    stdout: cutText(output.stdout, share),
    stderr: cutText(output.stderr, share),
  }));
  return { ...message, content, shellOutput };
}

const digestMessage = memoize((message: Message) => cutMessage(message, DIGEST_LENGTH, false));

export const digestGroup = ({ kind, messages }: Group): Group => createGroup(kind, messages.map(digestMessage));

/** Returns the group with each of its texts cut to `length` characters. */
const cutGroup = (group: Group, length: number, keepsAttachments: boolean): Group =>
  createGroup(
    group.kind,
    group.messages.map((message) => cutMessage(message, length, keepsAttachments)),
  );

/** Returns the group cut just enough to fit, or as far as possible if it cannot fit. */
export function fitGroup(group: Group, tokens: number): Group {
  let fitted = group;
  for (
    let length = Math.max(MIN_CUT_LENGTH, tokens * 4);
    fitted.tokens > tokens && length >= MIN_CUT_LENGTH;
    length *= 0.8
  ) {
    fitted = cutGroup(group, Math.floor(length), length > tokens / 4);
  }
  return fitted.tokens < group.tokens ? fitted : group;
}
