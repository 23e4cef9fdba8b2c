import * as z from "zod";
import { onIdleOf } from "../../containers/config.js";
import { showNetwork } from "../../containers/network/network-config.js";
import { plainText } from "../../protocol/common.js";
import { errors, toApiError } from "../../protocol/errors.js";
import { parse } from "../../protocol/parse.js";
import type { Snapshot } from "../../protocol/snapshots.js";
import type { Call, ControlRoute } from "../route.js";
import { e2bOf, openSandbox, toContainerId } from "../sandboxes.js";
import { createSandbox, type NewSandbox, timeoutSeconds, toTimeoutMs } from "./create.js";
import { leftOut } from "./left-out.js";
import { pageQuery, takePage } from "./pages.js";
import { toConnection } from "./present.js";
import { findSnapshot, findTemplate, unknownTemplate, withoutDefaultTag } from "./templates.js";

const name = plainText.min(1).max(256).transform(withoutDefaultTag);
const snapshotRequest = z.object({ name: name.nullish(), memory: z.boolean().nullish() });
const snapshotsQuery = pageQuery.extend({ sandboxID: z.string().optional(), name: name.optional() });
const forkRequest = z.object({ timeout: timeoutSeconds, count: z.int().min(1).max(20).nullish() });

/** For a server that dies before it can delete the snapshot of a fork. */
const FORK_SNAPSHOT_EXPIRY = { seconds: 3600 };

export const SNAPSHOT_ROUTES: ControlRoute[] = [
  { method: "post", paths: ["/sandboxes/:sandboxID/snapshots"], handle: takeSnapshot },
  { method: "post", paths: ["/sandboxes/:sandboxID/fork"], handle: fork },
  { method: "get", paths: ["/snapshots"], handle: listSnapshots },
  // To E2B a snapshot is a template.
  { method: "delete", paths: ["/templates/:name"], handle: deleteSnapshot },
  { method: "get", paths: ["/templates/aliases/:name"], handle: describeTemplate },
];

const present = ({ id, name }: Snapshot) => ({ snapshotID: id, names: name ? [name] : [] });

async function takeSnapshot({ deps, caller, containerId, request, signal }: Call): Promise<[number, object]> {
  const { name, memory } = parse(snapshotRequest, request.body);
  if (memory) throw leftOut("memory snapshots");
  const container = await openSandbox(deps, caller, containerId, signal);
  return [201, present(await deps.snapshots.take(caller, container, { name }, signal))];
}

async function listSnapshots({ deps, caller, request, response }: Call): Promise<[number, object]> {
  const { sandboxID, name, limit, nextToken } = parse(snapshotsQuery, request.query);
  const page = await takePage(deps.snapshots.withSources(caller.tenant, nextToken), limit, response, (snapshot) => {
    const isOfSandbox = !sandboxID || snapshot.source.containerId === toContainerId(sandboxID);
    return isOfSandbox && (!name || [snapshot.name, snapshot.id].includes(name)) ? present(snapshot) : undefined;
  });
  return [200, page];
}

async function deleteSnapshot({ deps, caller, request }: Call): Promise<[number]> {
  const given = withoutDefaultTag(String(request.params.name));
  const snapshot = await findSnapshot(deps, caller, given);
  if (!snapshot) throw errors.notFound("Snapshot", given);
  await deps.snapshots.delete(caller.tenant, snapshot.id);
  return [204];
}

async function describeTemplate({ deps, caller, request }: Call): Promise<[number, object]> {
  const given = String(request.params.name);
  const template = await findTemplate(deps, caller, given);
  if (!template) throw unknownTemplate(deps, given);
  return [200, { templateID: template.name, public: false }];
}

/** Each fork has the source's files and options, and none of its processes. One that fails does not stop the others. */
async function fork(call: Call): Promise<[number, object]> {
  const { deps, caller, containerId, request, signal } = call;
  const { timeout, count } = parse(forkRequest, request.body);
  const timeoutMs = toTimeoutMs(call, timeout);
  const source = await openSandbox(deps, caller, containerId, signal);
  const { config } = source;
  const { image, memory_limit, cpus, metadata } = source.toObject();
  const snapshot = await deps.snapshots.take(caller, source, { expires_after: FORK_SNAPSHOT_EXPIRY }, signal);
  const sandbox: NewSandbox = {
    options: {
      image,
      memory_limit,
      cpus,
      metadata,
      env: config.env,
      network_policy: showNetwork(config.network),
      on_idle: onIdleOf(config),
      snapshot_id: snapshot.id,
    },
    e2b: e2bOf(source),
    timeoutMs,
  };
  const startOne = () =>
    createSandbox(call, sandbox).then(
      (container) => ({ sandbox: toConnection(call, container) }),
      (thrown) => ({ error: { code: toApiError(thrown).status, message: toApiError(thrown).message } }),
    );
  try {
    return [201, await Promise.all(Array.from({ length: count ?? 1 }, startOne))];
  } finally {
    await deps.snapshots.delete(caller.tenant, snapshot.id).catch(() => {});
  }
}
