import { EventStream } from "../http/event-stream.js";
import { type Route, route } from "../http/route.js";
import { deletion, pageOf } from "../protocol/common.js";
import { item } from "../protocol/responses/items.js";
import {
  compactedResponse,
  compactRequest,
  createResponseRequest,
  inputTokens,
  listItemsQuery,
  listResponsesQuery,
  response as responseSchema,
  retrieveResponseQuery,
} from "../protocol/responses/responses.js";
import { type CreateResponseDeps, createResponse } from "./create-response.js";
import { adaptForOlderSdks, type WireEvent } from "./older-sdks.js";

export const responseRoutes = ({ responses, ...deps }: CreateResponseDeps): Route[] => [
  route({
    method: "post",
    path: "/responses",
    summary: "Create a response",
    body: createResponseRequest,
    returns: responseSchema,
    handle: (context) => createResponse({ responses, ...deps }, context),
  }),
  route({
    method: "get",
    path: "/responses",
    summary: "List responses",
    query: listResponsesQuery,
    returns: pageOf(responseSchema),
    handle: ({ tenant, query, memory }) => responses.list(tenant, query, memory),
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
