import type { Idempotency } from "../access/idempotency.js";
import type { Containers } from "../containers/containers.js";
import type { Snapshots } from "../containers/files/snapshots.js";
import { sendDownload } from "../http/download.js";
import { keyed, type Route, route } from "../http/route.js";
import { streamedBody } from "../http/streamed-body.js";
import { TAR_TYPE } from "../protocol/archives.js";
import { deletion, pageOf, pageQuery } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import { createSnapshotRequest, importSnapshotQuery, snapshot } from "../protocol/snapshots.js";

export const snapshotRoutes = (containers: Containers, snapshots: Snapshots, idempotency: Idempotency): Route[] => [
  route({
    method: "post",
    path: "/containers/{container_id}/snapshots",
    summary: "Take a snapshot of a container's working directory and home",
    body: createSnapshotRequest,
    returns: snapshot,
    handle: (context) =>
      idempotency.remember(keyed(context), async () => {
        const { caller, params, body, signal } = context;
        return snapshots.take(caller, await containers.open(caller, params.container_id, signal), body, signal);
      }),
  }),
  route({
    method: "post",
    path: "/snapshots",
    summary: "Import a snapshot",
    query: importSnapshotQuery,
    streams: TAR_TYPE,
    returns: snapshot,
    async handle({ caller, query, request }) {
      if (!request.is(TAR_TYPE)) throw errors.invalid(null, `Send the snapshot as the body, of type ${TAR_TYPE}.`);
      return snapshots.import(caller, query.name, streamedBody(request), caller.settings.max_disk);
    },
  }),
  route({
    method: "get",
    path: "/snapshots",
    summary: "List snapshots",
    query: pageQuery,
    returns: pageOf(snapshot),
    handle: ({ tenant, query }) => snapshots.list(tenant, query),
  }),
  route({
    method: "get",
    path: "/snapshots/{snapshot_id}",
    summary: "Retrieve a snapshot",
    returns: snapshot,
    handle: ({ tenant, params }) => snapshots.retrieve(tenant, params.snapshot_id),
  }),
  route({
    method: "get",
    path: "/snapshots/{snapshot_id}/content",
    summary: "Export a snapshot as a tar",
    returns: "bytes",
    handle: async (context) =>
      sendDownload(context, await snapshots.content(context.tenant, context.params.snapshot_id)),
  }),
  route({
    method: "delete",
    path: "/snapshots/{snapshot_id}",
    summary: "Delete a snapshot. Containers that were made from it stay",
    returns: deletion,
    handle: ({ tenant, params }) => snapshots.delete(tenant, params.snapshot_id),
  }),
];
