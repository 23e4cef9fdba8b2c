import { approvalRoutes } from "../api/approvals.js";
import { archiveRoutes } from "../api/archives.js";
import { containerFileRoutes } from "../api/container-files.js";
import { containerRoutes } from "../api/containers.js";
import { conversationRoutes } from "../api/conversations.js";
import { execRoute } from "../api/exec.js";
import { fileRoutes, oneFile } from "../api/files.js";
import { modelRoutes } from "../api/models.js";
import { previewRoutes } from "../api/previews/routes.js";
import { processRoutes } from "../api/processes/routes.js";
import { responseRoutes } from "../api/responses.js";
import { serviceRoutes } from "../api/service.js";
import { skillRoutes } from "../api/skills.js";
import { snapshotRoutes } from "../api/snapshots.js";
import { stopRoute } from "../api/stop-call.js";
import { watchingRoutes } from "../api/watching.js";
import type { Route } from "../http/route.js";
import type { Parts } from "./wire.js";

/** Every route under `/v1`. */
export function createRoutes(app: Parts): Route[] {
  const { settings, store, containers, containerFiles, inputs, idempotency } = app;
  const upload = oneFile(store.blobs, settings);
  return [
    execRoute(app),
    stopRoute(containers),
    ...responseRoutes(app),
    ...containerRoutes(app),
    ...containerFileRoutes(containers, containerFiles, app.citedFiles, inputs, upload),
    ...archiveRoutes(containers),
    ...snapshotRoutes(containers, app.snapshots, idempotency),
    ...processRoutes(app),
    ...previewRoutes(app.previews),
    ...serviceRoutes(containers),
    ...watchingRoutes(app),
    ...fileRoutes(app.files, upload, idempotency),
    ...skillRoutes(app.skills, store.blobs, idempotency),
    ...conversationRoutes(app.conversations, idempotency),
    ...approvalRoutes(app.approvals),
    ...modelRoutes(app.models),
  ];
}
