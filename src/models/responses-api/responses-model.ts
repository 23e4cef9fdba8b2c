import type { JsonObject } from "../../util/json.js";
import type { Model, ModelEvent } from "../model.js";
import { ProviderStateCodec } from "../provider-state.js";
import type { Route } from "../routes.js";
import { selfCorrecting } from "../self-correcting.js";
import { DONE, type StreamOptions, type Upstream } from "../upstream.js";
import { upstreamErrors } from "../upstream-errors.js";
import { ResponsesReply } from "./reply.js";
import { COMMON_DIALECT, correctDialect, responsesRequest } from "./request.js";
import { measureEvent, streamEvent } from "./wire.js";

const PATH = "/responses";

/** A model behind a Responses server, which is asked to store nothing. */
export function responsesModel({ upstream, model }: Route): Model {
  const stateCodec = new ProviderStateCodec(upstream.settings.name, model);
  return selfCorrecting({
    dialect: COMMON_DIALECT,
    correct: correctDialect,
    send(request, dialect, signal) {
      const nativeShell = upstream.settings.native_shell ? request.tools.find((tool) => tool.isShell) : undefined;
      const body = responsesRequest(request, { model, stateCodec, dialect, nativeShell });
      return respond(upstream, body, new ResponsesReply(request, stateCodec, nativeShell?.name), {
        signal,
        memory: request.memory,
        measure: measureEvent,
      });
    },
  });
}

async function* respond(
  upstream: Upstream,
  body: JsonObject,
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
