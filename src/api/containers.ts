import type { Idempotency } from "../access/idempotency.js";
import type { ContainerChanger } from "../commands/container-changer.js";
import type { ContainerFactory } from "../commands/container-factory.js";
import type { Containers } from "../containers/containers.js";
import type { Environments } from "../containers/environment.js";
import { keyed, type Route, route } from "../http/route.js";
import { setWarningHeader } from "../http/warning-header.js";
import { deletion, pageOf } from "../protocol/common.js";
import {
  type Container,
  container,
  createContainerRequest,
  listContainersQuery,
  updateContainerRequest,
} from "../protocol/containers.js";
import { environmentSnapshot } from "../protocol/environment.js";
import { newId } from "../protocol/ids.js";
import { warnings, warningsField } from "../protocol/warnings.js";

interface Deps {
  containers: Containers;
  containerFactory: ContainerFactory;
  containerChanger: ContainerChanger;
  environments: Environments;
  idempotency: Idempotency;
}

export const containerRoutes = ({
  containers,
  containerFactory,
  containerChanger,
  environments,
  idempotency,
}: Deps): Route[] => [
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
          const { caller, tenant, body, signal, response } = context;
          const discard = () => containers.delete(tenant, id).catch(() => {});
          // An earlier attempt with the same key may have left a container that is half set up.
          if (isRepeat) await containers.owned.locate(tenant, id).then(discard);

          const created = await containerFactory.create(caller, body, { id, signal });
          response.setHeader("x-shellyard-pool", created.wasWarm ? "hit" : "miss");
          const made = created.toObject();
          const object = { ...made, ...warningsField([...context.warnings, ...(made.warnings ?? [])]) };
          await save(object).catch(async (error) => {
            await discard();
            throw error;
          });
          return object;
        },
      ),
  }),
  route({
    method: "get",
    path: "/containers",
    summary: "List containers",
    query: listContainersQuery,
    returns: pageOf(container),
    handle({ tenant, query, response }) {
      if (query.session === null || query.metadata === null)
        setWarningHeader(response, [warnings.malformedFilter("Write session=KEY once, and metadata[KEY]=VALUE")]);
      return containers.list(tenant, query);
    },
  }),
  route({
    method: "get",
    path: "/containers/{container_id}",
    summary: "Retrieve a container, which counts as activity unless it is parked",
    returns: container,
    handle: ({ tenant, params }) => containers.retrieve(tenant, params.container_id),
  }),
  route({
    method: "get",
    path: "/containers/{container_id}/environment",
    summary: "Describe a container's system, tools and limits, as its model is told them",
    returns: environmentSnapshot,
    handle: async ({ caller, params, signal }) =>
      environments.snapshot(await containers.open(caller, params.container_id, signal), caller.settings, signal),
  }),
  route({
    method: "post",
    path: "/containers/{container_id}",
    summary: "Change a container's options, and keep its files",
    body: updateContainerRequest,
    returns: container,
    handle: async ({ caller, params, body, signal }) =>
      (await containerChanger.change(caller, params.container_id, body, signal)).container.toObject(),
  }),
  route({
    method: "post",
    path: "/containers/{container_id}/park",
    summary: "Stop a container and keep its files, until its next use",
    returns: container,
    handle: ({ tenant, params }) => containers.park(tenant, params.container_id),
  }),
  route({
    method: "delete",
    path: "/containers/{container_id}",
    summary: "Delete a container, and end all that runs in it",
    returns: deletion,
    handle: ({ tenant, params }) => containers.delete(tenant, params.container_id),
  }),
];
