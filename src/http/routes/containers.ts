import type { Idempotency } from "../../access/idempotency.js";
import { toContainerObject } from "../../containers/config.js";
import type { Containers } from "../../containers/containers.js";
import type { Provisions } from "../../containers/provisions.js";
import { deletion, pageOf } from "../../protocol/common.js";
import { type Container, container, createContainerRequest, listContainersQuery } from "../../protocol/containers.js";
import { newId } from "../../protocol/ids.js";
import { keyed, type Route, route } from "../route.js";

export const containerRoutes = (containers: Containers, provisions: Provisions, idempotency: Idempotency): Route[] => [
  route({
    method: "post",
    path: "/containers",
    summary: "Create a container, and wait until it can run a command",
    body: createContainerRequest,
    returns: container,
    handle: (context) =>
      idempotency.attempt<Container, Container>(
        keyed(context),
        newId("container"),
        async ({ id, answer, isRepeat, save }) => {
          if (answer) return answer;
          const { tenant, body, signal } = context;
          const discard = () => containers.delete(tenant, id).catch(() => {});
          if (isRepeat) await discard();
          await provisions.check(tenant, body);
          try {
            const session = await containers.create(tenant, body, signal, id);
            await provisions.supply(session, body, signal);
            const created = await session.use(signal, async () => toContainerObject(session.row));
            await save(created);
            return created;
          } catch (error) {
            await discard();
            throw error;
          }
        },
      ),
  }),
  route({
    method: "get",
    path: "/containers",
    summary: "List containers",
    query: listContainersQuery,
    returns: pageOf(container),
    handle: ({ tenant, query }) => containers.list(tenant, query),
  }),
  route({
    method: "get",
    path: "/containers/{container_id}",
    summary: "Retrieve a container, which counts as activity",
    returns: container,
    handle: ({ tenant, params }) => containers.retrieve(tenant, params.container_id),
  }),
  route({
    method: "delete",
    path: "/containers/{container_id}",
    summary: "Delete a container, and end all that runs in it",
    returns: deletion,
    handle: ({ tenant, params }) => containers.delete(tenant, params.container_id),
  }),
];
