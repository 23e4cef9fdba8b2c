import type { Attempt, Idempotency } from "../access/idempotency.js";
import { EventStream } from "../http/event-stream.js";
import { keepAlive } from "../http/keep-alive.js";
import { type Context, forbidRetry, keyed, type Route, route } from "../http/route.js";
import { setWarningHeader } from "../http/warning-header.js";
import { deletion, pageOf } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";
import { item } from "../protocol/items.js";
import {
  type CreateResponseRequest,
  compactedResponse,
  compactRequest,
  createResponseRequest,
  inputTokens,
  listItemsQuery,
  type ResponseObject,
  response as responseSchema,
  retrieveResponseQuery,
} from "../protocol/responses.js";
import type { EventSink, StreamEvent } from "../protocol/stream-events.js";
import type { Responses } from "../responses/responses.js";
import { adaptForOlderSdks, type WireEvent } from "./older-sdks.js";

type CreateContext = Context<unknown, CreateResponseRequest>;
interface Deps {
  responses: Responses;

  idempotency: Idempotency;
}

type Stream = EventSink<StreamEvent>;

export const responseRoutes = ({ responses, idempotency }: Deps): Route[] => [
  route({
    method: "post",
    path: "/responses",
    summary: "Create a response",
    body: createResponseRequest,
    returns: responseSchema,
    async handle(context) {
      const { tenant, body, signal, memory } = context;
      const wire = new EventStream<WireEvent>(context.response);
      const stream = body.stream ? adaptForOlderSdks(context.request.headers, wire) : undefined;
      try {
        const response = await idempotency.attempt<ResponseObject, ResponseObject>(
          keyed(context),
          newId("response"),
          (attempt) => {
            if (!attempt.isRepeat) return create(responses, context, attempt, stream);
            forbidRetry(context.response);
            return responses.repeat(tenant, attempt, body.include ?? [], { sink: stream, memory });
          },
        );
        if (!stream) return response;
        if (!response.background) return undefined;

        await responses.stream(tenant, response.id, -1, { sink: stream, signal, memory });
        return undefined;
      } finally {
        if (stream && wire.isOpen) wire.end();
      }
    },
  }),
  route({
    method: "post",
    path: "/responses/compact",
    summary: "Summarize a conversation into a compaction item",
    body: compactRequest,
    returns: compactedResponse,
    handle: ({ caller, body, signal, memory }) => responses.compact(caller, body, { signal, memory }),
  }),
  route({
    method: "post",
    path: "/responses/input_tokens",
    summary: "Estimate a request's input tokens",
    body: createResponseRequest.partial({ model: true }),
    returns: inputTokens,
    handle: async ({ caller, body, memory }) => ({
      object: "response.input_tokens" as const,
      input_tokens: await responses.countInputTokens(caller, { ...body, model: body.model ?? "" }, memory),
    }),
  }),
  route({
    method: "get",
    path: "/responses/{response_id}",
    summary: "Retrieve a response, or its stream of events",
    query: retrieveResponseQuery,
    returns: responseSchema,
    async handle({ tenant, params, query, signal, memory, request, response }) {
      if (!query.stream) return responses.retrieve(tenant, params.response_id, memory, query.include);
      const wire = new EventStream<WireEvent>(response);
      await responses.stream(tenant, params.response_id, query.starting_after, {
        sink: adaptForOlderSdks(request.headers, wire),
        signal,
        memory,
      });
      return wire.end();
    },
  }),
  route({
    method: "delete",
    path: "/responses/{response_id}",
    summary: "Delete a response",
    returns: deletion,
    handle: ({ tenant, params }) => responses.delete(tenant, params.response_id),
  }),
  route({
    method: "post",
    path: "/responses/{response_id}/cancel",
    summary: "Cancel a background response",
    storesNothingNew: true,
    returns: responseSchema,
    handle: ({ tenant, params, memory }) => responses.cancel(tenant, params.response_id, memory),
  }),
  route({
    method: "get",
    path: "/responses/{response_id}/input_items",
    summary: "List the items that a response was given",
    query: listItemsQuery,
    returns: pageOf(item),
    handle: ({ tenant, params, query, memory }) => responses.listInput(tenant, params.response_id, query, memory),
  }),
];

async function create(
  responses: Responses,
  context: CreateContext,
  attempt: Attempt<ResponseObject>,
  sink: Stream | undefined,
) {
  const onEffect = () => {
    attempt.markEffects();
    forbidRetry(context.response);
  };
  let isPadded = false;
  const onWait = () => {
    // JSON may begin with white space.
    if (!sink && !isPadded && !context.response.headersSent) keepAlive(context.response.type("json"), " ");
    isPadded = true;
  };
  const { response, error } = await responses.create(
    context.caller,
    context.body,
    {
      id: attempt.id,
      memory: context.memory,
      warnings: context.warnings,
      sink,
      onEffect,
      onWait,
      onWarnings: (found) => setWarningHeader(context.response, found),
    },
    context.signal,
  );
  // Once a keep-alive has sent the status, only the response itself can tell of a failure.
  if (error && (sink || !context.response.headersSent)) throw error;
  if (response.status === "cancelled") throw errors.cancelled();
  if (!response.store && !response.background) await attempt.save(response);
  return response;
}
