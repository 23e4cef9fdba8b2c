import type { Idempotency } from "../access/idempotency.js";
import { keyed, type Route, route } from "../http/route.js";
import { deletion, pageOf, pageQuery } from "../protocol/common.js";
import {
  addItemsRequest,
  conversation,
  createConversationRequest,
  updateConversationRequest,
} from "../protocol/responses/conversations.js";
import { item } from "../protocol/responses/items.js";
import { includeQuery, listItemsQuery } from "../protocol/responses/responses.js";
import type { Conversations } from "../responses/conversations.js";
import { present } from "../responses/input/resolve-items.js";

export const conversationRoutes = (conversations: Conversations, idempotency: Idempotency): Route[] => [
  route({
    method: "post",
    path: "/conversations",
    summary: "Create a conversation",
    body: createConversationRequest,
    returns: conversation,
    handle(context) {
      const { caller, body, memory } = context;
      return idempotency.remember(keyed(context), () =>
        conversations.create(caller, body.metadata ?? {}, body.items ?? [], memory),
      );
    },
  }),

  route({
    method: "get",
    path: "/conversations",
    summary: "List conversations",
    query: pageQuery,
    returns: pageOf(conversation),
    handle: ({ tenant, query }) => conversations.list(tenant, query),
  }),

  route({
    method: "get",
    path: "/conversations/{conversation_id}",
    summary: "Retrieve a conversation",
    returns: conversation,
    handle: ({ tenant, params }) => conversations.retrieve(tenant, params.conversation_id),
  }),
  route({
    method: "post",
    path: "/conversations/{conversation_id}",
    summary: "Replace a conversation's metadata",
    body: updateConversationRequest,
    returns: conversation,
    handle: ({ tenant, params, body }) => conversations.update(tenant, params.conversation_id, body.metadata ?? {}),
  }),
  route({
    method: "delete",
    path: "/conversations/{conversation_id}",
    summary: "Delete a conversation and its items",
    returns: deletion,
    handle: ({ tenant, params }) => conversations.delete(tenant, params.conversation_id),
  }),
  route({
    method: "post",
    path: "/conversations/{conversation_id}/items",
    summary: "Add items to a conversation",
    body: addItemsRequest,
    returns: pageOf(item),
    handle: (context) =>
      idempotency.remember(keyed(context), () =>
        conversations.addItems(context.caller, context.params.conversation_id, context.body.items, context.memory),
      ),
  }),
  route({
    method: "get",
    path: "/conversations/{conversation_id}/items",
    summary: "List a conversation's items",
    query: listItemsQuery,
    returns: pageOf(item),
    handle: ({ tenant, params, query, memory }) =>
      conversations.listItems(tenant, params.conversation_id, query, memory),
  }),
  route({
    method: "get",
    path: "/conversations/{conversation_id}/items/{item_id}",
    summary: "Retrieve an item of a conversation",
    query: includeQuery,
    returns: item,
    handle: async ({ tenant, params, query, memory }) =>
      present(await conversations.retrieveItem(tenant, params.conversation_id, params.item_id, memory), query.include),
  }),
  route({
    method: "delete",
    path: "/conversations/{conversation_id}/items/{item_id}",
    summary: "Delete an item of a conversation",
    returns: conversation,
    handle: ({ tenant, params }) => conversations.deleteItem(tenant, params.conversation_id, params.item_id),
  }),
];
