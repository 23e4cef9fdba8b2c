import type { Containers } from "../containers/containers.js";
import { checkPort } from "../containers/network/ports.js";
import { describeImage, readServiceLogs, readServiceState } from "../containers/service.js";
import { type Route, route } from "../http/route.js";
import { containerImage, refusalList } from "../protocol/containers.js";
import { parse } from "../protocol/parse.js";
import { portParams, portState, serviceLogs, serviceLogsQuery, serviceState } from "../protocol/service.js";

export const serviceRoutes = (containers: Containers): Route[] => [
  route({
    method: "get",
    path: "/containers/{container_id}/ports/{port}",
    summary: "Tell whether a port of a container is open or, with 'Upgrade: tcp', connect to it",
    returns: portState,
    async handle({ caller, params, signal }) {
      const container = await containers.open(caller, params.container_id, signal);
      return checkPort(container, parse(portParams, params).port, signal);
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
  route({
    method: "get",
    path: "/containers/{container_id}/service/logs",
    summary: "Read the logs of a container's service from a byte offset",
    query: serviceLogsQuery,
    returns: serviceLogs,
    handle: async ({ caller, params, query, signal }) =>
      readServiceLogs(await containers.open(caller, params.container_id, signal), query.after, signal),
  }),
  route({
    method: "get",
    path: "/containers/{container_id}/image",
    summary: "Retrieve what a container's image would run by itself",
    returns: containerImage,
    handle: async ({ caller, params, signal }) =>
      describeImage(await containers.open(caller, params.container_id, signal), signal),
  }),
  route({
    method: "get",
    path: "/containers/{container_id}/refusals",
    summary: "List the hosts that a container was not allowed to reach",
    returns: refusalList,
    async handle({ caller, params, signal }) {
      const { refusals } = await containers.open(caller, params.container_id, signal);
      return { object: "list" as const, data: [...refusals.values()] };
    },
  }),
];
