import { errors, hasErrorCode } from "../../protocol/errors.js";
import type { Claim } from "../../sandbox/pool.js";
import { SandboxGone, type SandboxSpec } from "../../sandbox/runtime.js";
import type { ContainerRow } from "../../store/tables.js";
import { codeOf } from "../../util/errors.js";
import { oneContainer } from "../admission.js";
import { type ContainerConfig, type ContainerUser, idleMsOf, storedConfig } from "../config.js";
import { unpack } from "../files/archives.js";
import { SANDBOX } from "../sandbox-handle.js";
import type { ParkingDeps } from "./deps.js";
import { readBlob } from "./parked-blob.js";
import type { ParkedContainers } from "./parked-containers.js";

export interface WakeRequest {
  user: ContainerUser;
  row: ContainerRow;
  /** Another size to wake with. */
  spec?: SandboxSpec | undefined;
  signal: AbortSignal;
}

/** Wakes a parked container. It does nothing if another server has woken or ended it meanwhile. */
export async function wake(deps: ParkingDeps, parked: ParkedContainers, request: WakeRequest): Promise<void> {
  const { store, admission, activator, activity } = deps;
  const { user, row, signal } = request;
  const spec = request.spec ?? storedConfig(row).spec;
  const releaseCapacity = await admission.admit(user, oneContainer(spec), signal);
  const startedAt = Date.now();

  let woken: { row: ContainerRow; claim: Claim } | undefined;
  try {
    woken = await (row.sandbox_id ? takeStopped(deps, request, spec) : restoreArchive(deps, parked, request, spec));
  } finally {
    if (!woken) releaseCapacity();
  }
  if (!woken) return;

  const container = activator.register(woken.row, woken.claim, releaseCapacity);
  // A server that had the container since may have changed its secrets.
  activator.setUp(container, row.owner === store.serverId ? parked.secrets.get(row.id) : undefined);
  parked.secrets.delete(row.id);
  const release = container.hold();
  try {
    if (row.blob_id) await store.blobs.remove(row.blob_id);
    // This finds a sandbox that was removed, as by `docker container prune`, before a turn is planned in it.
    await woken.claim.sandbox.connect().catch((error) => container[SANDBOX].handleError(error));
    activity.emit("woke", { ms: Date.now() - startedAt });
  } catch (error) {
    if (!hasErrorCode(error, "container_expired")) throw error;
  } finally {
    release();
  }
}

async function takeStopped(deps: ParkingDeps, request: WakeRequest, spec: SandboxSpec) {
  const { sandbox_id } = request.row;
  if (request.spec)
    await deps.runtime.resize(sandbox_id, spec).catch((error) => error instanceof SandboxGone || Promise.reject(error));
  const row = await markRunning(deps, request, sandbox_id, {
    spec,
    wokeFrom: storedConfig(request.row).wokeFrom ?? "stop",
  });
  return row && { row, claim: deps.pool.launcher.adopt(sandbox_id) };
}

/** The row changes only once the new sandbox has all of the files, so a crash before that leaves the container parked. */
async function restoreArchive(deps: ParkingDeps, parked: ParkedContainers, request: WakeRequest, spec: SandboxSpec) {
  const { store, runtime, pool } = deps;
  const start = storedConfig(request.row).parked?.archiveStart ?? 0;
  const tar = await readBlob(store.blobs, request.row, start).catch((error) =>
    codeOf(error) === "ENOENT" ? undefined : Promise.reject(error),
  );
  if (!tar) return void (await parked.end(request.row, "was parked, and its archive is missing from the data folder"));

  const claim = pool.claim(spec);
  try {
    await claim.started;
    if (claim.needsResize) await runtime.resize(claim.sandbox.id, spec);
    await unpack(claim.sandbox, Infinity, "/", tar);
  } catch (error) {
    pool.launcher.discard(claim);
    throw error instanceof SandboxGone
      ? errors.sandboxFailed("it was lost while the container woke. Try again.")
      : error;
  } finally {
    tar.destroy();
  }

  let row: ContainerRow | undefined;
  try {
    row = await markRunning(deps, request, claim.sandbox.id, { spec, wokeFrom: "archive", restoredAt: Date.now() });
    return row && { row, claim };
  } finally {
    // A write that fails may have been made all the same, so the sandbox is left to the sweep, which asks the store.
    if (!row) pool.launcher.forget(claim);
  }
}

function markRunning(
  { store, admission }: ParkingDeps,
  { user, row }: WakeRequest,
  sandbox_id: string,
  changes: Partial<ContainerConfig>,
): Promise<ContainerRow | undefined> {
  const config = { ...storedConfig(row), ...changes, parked: undefined };
  const now = Date.now();
  return store.containers.unpark(
    row,
    {
      status: "running",
      owner: store.serverId,
      sandbox_id,
      config: JSON.stringify(config),
      last_active_at: now,
      expires_at: now + idleMsOf(config),
    },
    admission.storedQuotaCheck(user.settings, oneContainer(config.spec)),
  );
}
