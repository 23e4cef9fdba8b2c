import { type Message, type ModelRequest, textContent, textOf } from "./model.js";

const VISION = /image|multi-?modal|vision/i;
const UNSUPPORTED = /not (a |be )?(support|allow|enabled|multi)|unsupported|only supported|missing data|that support/i;
/** llama.cpp's Responses route takes only text as a result, whatever the model. */
const TEXT_ONLY = /output of tool call should be/i;

const hasImages = (message: Message) => message.role === "tool" && message.content.some(({ type }) => type !== "text");

/** Whether an error says that the model takes no images. The step is then tried again without the tools' images. */
export const refusesToolImages = (upstreamMessage: string, { messages }: ModelRequest): boolean =>
  messages.some(hasImages) &&
  ((VISION.test(upstreamMessage) && UNSUPPORTED.test(upstreamMessage)) || TEXT_ONLY.test(upstreamMessage));

export const withoutToolImages = (messages: Message[]): Message[] =>
  messages.map((message) => {
    if (message.role !== "tool" || !hasImages(message)) return message;
    const text = `${textOf(message.content)}\n[Images or files of this result cannot be shown to this model.]`;
    return { ...message, content: textContent(text) };
  });
