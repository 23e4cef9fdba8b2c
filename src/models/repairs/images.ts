import { ApiError } from "../../protocol/errors.js";
import { sha256 } from "../../util/hash.js";
import { type ContentPart, type Message, type ModelRequest, replacePictures, textContent, textOf } from "../model.js";

export const withoutToolImages = (messages: Message[]): Message[] =>
  messages.map((message) => {
    if (message.role !== "tool" || message.content.every(({ type }) => type === "text")) return message;
    const text = `${textOf(message.content)}\n[Images or files of this result cannot be shown to this model.]`;
    return { ...message, content: textContent(text) };
  });

/** Tells one session's images and files from another's, without reading them whole. */
export function toolImagesDigest(messages: Message[]): string | undefined {
  const marks: string[] = [];
  for (const message of messages)
    for (const part of message.role === "tool" ? message.content : [])
      if (part.type !== "text") marks.push(`${part.url.length} ${part.url.slice(-100)}`);
  return marks.length > 0 ? sha256(marks.join()) : undefined;
}

export const withoutPictures = (messages: Message[]): Message[] =>
  messages.map((message) => replacePictures(message, "[This picture cannot be shown to this model.]"));

const isRemoteImage = (part: ContentPart): part is ContentPart & { type: "image" } =>
  part.type === "image" && !part.url.startsWith("data:");

/** Fetches the images that are given by address, for a server that fetches none itself. */
export async function inlineImages(request: ModelRequest): Promise<ModelRequest> {
  const { fetchImage } = request;
  if (!fetchImage) return request;
  const lastAnswer = request.messages.findLastIndex(({ role }) => role === "assistant");

  const inline = async (part: ContentPart, isEarlier: boolean): Promise<ContentPart> => {
    try {
      return isRemoteImage(part) ? { ...part, url: await fetchImage(part.url) } : part;
    } catch (error) {
      // An address that has gone since must not end the conversation that it was once part of.
      if (!isEarlier || !(error instanceof ApiError) || error.status !== 400) throw error;
      return { type: "text", text: "[shellyard] An image that was attached here is no longer available." };
    }
  };

  const messages = [...request.messages];
  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant" || !message.content.some(isRemoteImage)) continue;
    const content: ContentPart[] = [];
    for (const part of message.content) content.push(await inline(part, index < lastAnswer));
    messages[index] = { ...message, content };
  }
  return { ...request, messages };
}
