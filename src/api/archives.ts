import { pipeline } from "node:stream/promises";
import type { Containers } from "../containers/containers.js";
import { getArchive, putArchive } from "../containers/files/archives.js";
import { type Route, route } from "../http/route.js";
import { streamedBody } from "../http/streamed-body.js";
import { archiveQuery, TAR_TYPE, unpackedArchive } from "../protocol/archives.js";

export const archiveRoutes = (containers: Containers): Route[] => [
  route({
    method: "put",
    path: "/containers/{container_id}/archive",
    summary: "Unpack a tar into a folder of a container",
    query: archiveQuery,
    streams: TAR_TYPE,
    returns: unpackedArchive,
    async handle({ caller, params, query, request, signal }) {
      const container = await containers.open(caller, params.container_id, signal);
      const place = { ...query, settings: caller.settings };
      return {
        object: "container.archive" as const,
        path: await putArchive(container, place, streamedBody(request), signal),
      };
    },
  }),
  route({
    method: "get",
    path: "/containers/{container_id}/archive",
    summary: "Download a container's folder or file as a tar",
    query: archiveQuery,
    returns: "bytes",
    async handle({ caller, params, query, response, signal }) {
      const container = await containers.open(caller, params.container_id, signal);
      await getArchive(container, { ...query, settings: caller.settings }, signal, (tar) => {
        response.writeHead(200, { "content-type": TAR_TYPE, "x-content-type-options": "nosniff" }).flushHeaders();
        return pipeline(tar, response, { signal }).catch((error) => {
          throw signal.aborted ? signal.reason : error;
        });
      });
      return undefined;
    },
  }),
];
