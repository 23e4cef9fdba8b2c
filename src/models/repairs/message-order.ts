import { type ContentPart, type Message, textContent, textOf } from "../model.js";

const GO_ON: Message = { role: "user", content: textContent("Go on.") };
const ACKNOWLEDGEMENT: Message = { role: "assistant", text: "I have the results.", reasoning: [], calls: [] };
const EMPTY = "(empty)";

/**
 * The order that most chat templates demand, and that all accept: one system message, which is first; no two user
 * messages in a row; and only text in tool results, whose images follow in a user message.
 */
export function inCommonOrder(messages: Message[]): Message[] {
  const ordered: Message[] = [];
  const add = (role: "system" | "user", content: ContentPart[]) => {
    const last = ordered.at(-1);
    if (last?.role === role) for (const part of content) last.content.push(part);
    else ordered.push({ role, content: content.slice() });
  };
  const attachments: ContentPart[] = [];
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") ordered.push(message);
    else if (message.role === "tool") {
      const parts = message.content.filter((part) => part.type !== "text");
      const notes = parts.length > 0 ? ["[Images or files of this result follow in the next message.]"] : [];
      const isPlain = message.content.length === 1 && parts.length === 0;
      ordered.push(
        isPlain ? message : { ...message, content: textContent([textOf(message.content), ...notes].join("\n")) },
      );
      for (const part of parts) attachments.push(part);
      if (attachments.length > 0 && messages[index + 1]?.role !== "tool") {
        add("user", [...textContent("[From the tool results above]"), ...attachments.splice(0)]);
      }
    } else if (message.role === "user") add("user", message.content);
    else if (ordered.every(({ role }) => role === "system")) add("system", message.content);
    else add("user", [...textContent("[System message]"), ...message.content]);
  }
  return ordered;
}

/** The order of Mistral, Gemma and Gemini: the user speaks first and last, and the model answers results before the user goes on. */
export function alternateRoles(messages: Message[]): Message[] {
  const ordered: Message[] = [];
  for (const message of inCommonOrder(messages)) {
    const previous = ordered.at(-1)?.role ?? "system";
    if (message.role === "assistant" && (previous === "system" || previous === "assistant")) ordered.push(GO_ON);
    if (message.role === "user" && previous === "tool") ordered.push(ACKNOWLEDGEMENT);
    ordered.push(message);
  }
  const last = ordered.at(-1)?.role;
  return last === "user" || last === "tool" ? ordered : [...ordered, GO_ON];
}

export const withoutSystemRole = (messages: Message[]): Message[] =>
  messages.map((message) => (message.role === "system" ? { ...message, role: "user" } : message));

/** Shows each call of a step as a step of its own, with its result. */
export function splitParallelCalls(messages: Message[]): Message[] {
  const steps = new Map<string, Message>();
  return messages.flatMap((message) => {
    if (message.role === "tool") return [steps.get(message.callId) ?? [], message].flat();
    if (message.role !== "assistant" || message.calls.length === 0) return message;
    for (const [index, call] of message.calls.entries())
      steps.set(call.id, { ...message, ...(index > 0 && { text: "", reasoning: [] }), calls: [call] });
    return [];
  });
}

export const withoutTextBesideCalls = (messages: Message[]): Message[] =>
  messages.map((message) =>
    message.role === "assistant" && message.calls.length > 0 ? { ...message, text: "" } : message,
  );

export const fillEmptyContent = (messages: Message[]): Message[] =>
  messages.map((message) => {
    if (message.role === "assistant")
      return message.text.trim() ? message : { ...message, text: message.calls.length > 0 ? "" : EMPTY };
    const content = message.content.filter((part) => part.type !== "text" || part.text.trim());
    return { ...message, content: content.length > 0 ? content : textContent(EMPTY) };
  });
