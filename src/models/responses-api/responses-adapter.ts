import type { ModelEvent, ModelRequest } from "../model.js";
import { ProviderStateCodec } from "../provider-state.js";
import type { Adapter } from "../repairs/self-correcting.js";
import type { Route } from "../routes.js";
import { DONE, type StreamOptions, type Upstream } from "../upstream.js";
import { upstreamErrors } from "../upstream-errors.js";
import { ResponsesReply } from "./reply.js";
import { responsesRequest } from "./request.js";
import { measureEvent, streamEvent } from "./wire.js";

const PATH = "/responses";

/** A model behind a Responses server, which is asked to store nothing. */
export function responsesAdapter({ upstream, model }: Route): Adapter {
  const stateCodec = new ProviderStateCodec(upstream.settings.name, model);
  const nativeShellOf = ({ tools }: ModelRequest) =>
    upstream.settings.native_shell ? tools.find((tool) => tool.isShell) : undefined;
  return {
    toBody(request, dialect) {
      const body = responsesRequest(request, { model, stateCodec, dialect, nativeShell: nativeShellOf(request) });
      return Buffer.from(JSON.stringify(body));
    },
    send(body, request, signal) {
      const reply = new ResponsesReply(request, stateCodec, nativeShellOf(request)?.name);
      return respond(upstream, body, reply, { signal, memory: request.memory, measure: measureEvent });
    },
  };
}

async function* respond(
  upstream: Upstream,
  body: Buffer,
  reply: ResponsesReply,
  options: StreamOptions,
): AsyncGenerator<ModelEvent> {
  for await (const raw of upstream.events(PATH, body, options)) {
    if (raw === DONE) break;
    const event = streamEvent.safeParse(
      raw.object === "response" ? { type: `response.${raw.status}`, response: raw } : raw,
    ).data;
    if (!event) throw upstreamErrors.unreadable(upstream.label, "an event of an unknown form");
    const { type, response } = event;
    if (type === "response.failed" || response?.error) throw upstream.toError(PATH, response?.error ?? {});
    if (type === "response.completed") return yield* reply.finish(response ?? {});
    if (type === "response.incomplete") return yield* reply.finish({ ...response, status: "incomplete" });
    yield* reply.read(event);
  }
  throw upstreamErrors.cutOff(upstream.label);
}
