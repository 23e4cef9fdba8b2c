import { Carrier } from "../carry.js";
import type { Model, ModelEvent, ModelRequest } from "../model.js";
import { DONE, type Upstream } from "../upstream.js";
import { UpstreamError, upstreamErrors } from "../upstream-errors.js";
import { COMMON_DIALECT, correctedDialect, type Dialect } from "./dialect.js";
import { ChatReply } from "./reply.js";
import { chatRequest } from "./request.js";
import { type ChatUsage, chatChunk } from "./wire.js";

const PATH = "/chat/completions";

/** A model behind a Chat Completions server. */
export class ChatModel implements Model {
  private readonly carrier: Carrier;
  private dialect = COMMON_DIALECT;

  constructor(
    private readonly upstream: Upstream,
    private readonly name: string,
  ) {
    this.carrier = new Carrier(upstream.settings.name, name);
  }

  async *step(request: ModelRequest, signal: AbortSignal): AsyncGenerator<ModelEvent> {
    for (let dialect: Dialect | undefined = this.dialect; ; ) {
      let begun = false;
      try {
        for await (const event of this.complete(request, dialect, signal)) {
          // A correction is kept only once it has worked.
          if (!begun) this.dialect = dialect;
          begun = true;
          yield event;
        }
        return;
      } catch (error) {
        if (begun || !(error instanceof UpstreamError)) throw error;
        dialect = correctedDialect(dialect, request, error.said);
        if (!dialect) throw error;
      }
    }
  }

  private async *complete(request: ModelRequest, dialect: Dialect, signal: AbortSignal): AsyncGenerator<ModelEvent> {
    const { upstream, carrier } = this;
    const reply = new ChatReply(request, carrier);
    let hasChoices = false;
    let finishReason: string | undefined;
    let usage: ChatUsage | undefined;

    for await (const event of upstream.events(PATH, chatRequest(this.name, request, carrier, dialect), signal)) {
      if (event === DONE) {
        if (!hasChoices) throw upstreamErrors.unreadable(upstream.label, "a reply with no choices");
        finishReason ??= "stop";
        break;
      }
      const chunk = chatChunk.safeParse(event).data;
      if (!chunk) throw upstreamErrors.unreadable(upstream.label, "a chunk of an unknown form");
      usage = chunk.usage ?? usage;
      // Usage, and Azure's filter results, come in chunks with no choice.
      const choice = chunk.choices?.[0];
      if (!choice) continue;
      hasChoices = true;
      if (choice.error || choice.finish_reason === "error") throw upstream.complaint(PATH, choice.error ?? {});
      if (choice.finish_reason === "abort") throw upstreamErrors.cutOff(upstream.label);
      yield* reply.read(choice.delta ?? choice.message ?? {});
      // A plain `stop` after `length` must not make a cut-off call look whole.
      if (choice.finish_reason && (finishReason ?? "stop") === "stop") finishReason = choice.finish_reason;
      else if (choice.finish_reason === "content_filter") finishReason = choice.finish_reason;
    }
    if (!finishReason) throw upstreamErrors.cutOff(upstream.label);
    yield* reply.finish(finishReason, usage);
  }
}
