import type { ModelEvent } from "../model.js";
import { ProviderStateCodec } from "../provider-state.js";
import type { Adapter } from "../repairs/self-correcting.js";
import type { Route } from "../routes.js";
import { DONE, type StreamOptions, type Upstream } from "../upstream.js";
import { upstreamErrors } from "../upstream-errors.js";
import { isInterruption } from "./finish-reason.js";
import { MessageEncoder } from "./message-encoder.js";
import { ChatReply } from "./reply.js";
import { chatRequest } from "./request.js";
import { type ChatUsage, chatChunk, measureChunk } from "./wire.js";

const PATH = "/chat/completions";

/** A model behind a Chat Completions server. */
export function chatAdapter({ upstream, model }: Route): Adapter {
  const stateCodec = new ProviderStateCodec(upstream.settings.name, model);
  const encoder = new MessageEncoder(stateCodec);
  return {
    toBody: (request, dialect) => chatRequest(model, request, encoder, dialect),
    send: (body, request, signal) =>
      complete(upstream, body, new ChatReply(request, stateCodec), {
        signal,
        memory: request.memory,
        measure: measureChunk,
      }),
  };
}

async function* complete(
  upstream: Upstream,
  body: Buffer,
  reply: ChatReply,
  options: StreamOptions,
): AsyncGenerator<ModelEvent> {
  const finishReasons: string[] = [];
  let hasChoices = false;
  let usage: ChatUsage | undefined;

  for await (const event of upstream.events(PATH, body, options)) {
    if (event === DONE) {
      if (!hasChoices) throw upstreamErrors.unreadable(upstream.label, "a reply with no choices");
      finishReasons.push("stop");
      break;
    }
    const chunk = chatChunk.safeParse(event).data;
    if (!chunk) throw upstreamErrors.unreadable(upstream.label, "a chunk of an unknown form");
    usage = chunk.usage ?? usage;
    // Usage, and Azure's filter results, come in chunks with no choice.
    const choice = chunk.choices?.[0];
    if (!choice) continue;
    hasChoices = true;
    if (choice.error || choice.finish_reason === "error") throw upstream.toError(PATH, choice.error ?? {});
    if (isInterruption(choice.finish_reason)) throw upstreamErrors.cutOff(upstream.label);
    yield* reply.read(choice.delta ?? choice.message ?? {});
    if (choice.finish_reason) finishReasons.push(choice.finish_reason);
  }
  if (finishReasons.length === 0) throw upstreamErrors.cutOff(upstream.label);
  yield* reply.finish(finishReasons, usage);
}
