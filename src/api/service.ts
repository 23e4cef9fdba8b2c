import type { Containers } from "../containers/containers.js";
import { isPortOpen } from "../containers/network/ports.js";
import { readServiceState } from "../containers/service.js";
import { type Route, route } from "../http/route.js";
import { parse } from "../protocol/parse.js";
import { portParams, portState, serviceState } from "../protocol/service.js";

export const serviceRoutes = (containers: Containers): Route[] => [
  route({
    method: "get",
    path: "/containers/{container_id}/ports/{port}",
    summary: "Tell whether a port of a container is open or, with 'Upgrade: tcp', connect to it",
    returns: portState,
    async handle({ caller, params, signal }) {
      const container = await containers.open(caller, params.container_id, signal);
      const { port } = parse(portParams, params);
      return { port, open: await isPortOpen(container, port, signal) };
    },
  }),
  route({
    method: "get",
    path: "/containers/{container_id}/service",
    summary: "Retrieve the state and the latest logs of a container's service",
    returns: serviceState,
    handle: async ({ caller, params, signal }) =>
      readServiceState(await containers.open(caller, params.container_id, signal), signal),
  }),
];
