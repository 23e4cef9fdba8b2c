import { sum } from "../util/sum.js";
import type { Message, ModelRequest, TokenUsage } from "./model.js";

const BYTES_PER_TOKEN = 4;
const TOKENS_PER_MESSAGE = 4;
const TOKENS_PER_ATTACHMENT = 1000;

const tokensIn = (text: string) => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

function messageTokens(message: Message): number {
  if (message.role === "assistant") {
    return tokensIn(message.text) + sum(message.calls.map((call) => tokensIn(call.name + call.arguments)));
  }
  return sum(message.content.map((part) => (part.type === "text" ? tokensIn(part.text) : TOKENS_PER_ATTACHMENT)));
}

/** A rough count that needs no tokenizer. */
export const estimateInputTokens = ({ messages, tools }: Pick<ModelRequest, "messages" | "tools">): number =>
  sum(messages.map((message) => TOKENS_PER_MESSAGE + messageTokens(message))) +
  sum(tools.map((tool) => tokensIn(JSON.stringify(tool))));

/** For a server that reports no usage. `written` is the text and the calls' arguments. */
export const estimateUsage = (request: ModelRequest, written: string, reasoning: string): TokenUsage => ({
  input: estimateInputTokens(request),
  cachedInput: 0,
  output: tokensIn(written) + tokensIn(reasoning),
  reasoning: tokensIn(reasoning),
});
