import { hasErrorCode } from "../../protocol/errors.js";
import { warnings } from "../../protocol/warnings.js";
import type { Claim } from "../../sandbox/pool.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { ContainerRow } from "../../store/tables.js";
import { openFile } from "../../uploads/content.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { oneContainer } from "../admission.js";
import { type ContainerConfig, type ContainerUser, idleMsOf, storedConfig } from "../config.js";
import { unpack } from "../files/archives.js";
import { SANDBOX } from "../sandbox-handle.js";
import type { ParkingDeps } from "./deps.js";
import { moveToNewSandbox } from "./new-sandbox.js";
import type { ParkedContainers } from "./parked-containers.js";

/** A container with a deadline gets at least this long, or whatever woke it could find it parked again. */
const MIN_LIFE_AFTER_WAKE_MS = 300_000;

/** Tar has unpacked all else, and would refuse these files at every wake. Giving up would put all files out of reach. */
const LASTING_REFUSAL = /(File name too long|Permission denied|Operation not permitted|File exists)\n.*previous errors/;

export interface WakeRequest {
  user: ContainerUser;
  row: ContainerRow;
  signal: AbortSignal;
}

/** Wakes a parked container. It does nothing if another server has woken or ended it meanwhile. */
export async function wake(deps: ParkingDeps, parked: ParkedContainers, request: WakeRequest): Promise<void> {
  const { store, admission, activator, activity } = deps;
  const { user, row, signal } = request;
  const { spec } = storedConfig(row);
  const releaseCapacity = await admission.admit(user, oneContainer(spec), signal);
  const startedAt = Date.now();

  let woken: { row: ContainerRow; claim: Claim } | undefined;
  try {
    woken = await (row.sandbox_id ? takeStopped(deps, request) : restoreArchive(deps, parked, request));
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

async function takeStopped(deps: ParkingDeps, request: WakeRequest) {
  const { sandbox_id } = request.row;
  const row = await markRunning(deps, request, sandbox_id, { wokeFrom: storedConfig(request.row).wokeFrom ?? "stop" });
  return row && { row, claim: deps.pool.launcher.adopt(sandbox_id) };
}

async function restoreArchive(deps: ParkingDeps, parked: ParkedContainers, request: WakeRequest) {
  const config = storedConfig(request.row);
  const tar = await openFile(deps.store.blobs.pathOf(request.row.blob_id ?? "")).catch((error) =>
    codeOf(error) === "ENOENT" ? undefined : Promise.reject(error),
  );
  if (!tar) return void (await parked.end(request.row, "was parked, and its archive is missing from the data folder"));

  let losses: Partial<ContainerConfig> = {};
  const fill = (sandbox: Sandbox) =>
    unpack(sandbox, Infinity, "/", tar).catch((error) => {
      const reason = LASTING_REFUSAL.exec(messageOf(error))?.[1];
      if (!reason || messageOf(error).includes("No space left")) throw error;
      const others = config.warnings?.filter(({ code }) => code !== "files_not_restored") ?? [];
      losses = { wokeFrom: "partial_archive", warnings: [...others, warnings.filesNotRestored(reason)] };
    });
  const record = (sandboxId: string) =>
    markRunning(deps, request, sandboxId, { wokeFrom: "archive", restoredAt: Date.now(), ...losses });
  const { row, claim } = await moveToNewSandbox(deps, config.spec, fill, record).finally(() => tar.destroy());
  return row && { row, claim };
}

function markRunning(
  { store, admission }: ParkingDeps,
  { user, row }: WakeRequest,
  sandbox_id: string,
  changes: Partial<ContainerConfig>,
): Promise<ContainerRow | undefined> {
  const stored = storedConfig(row);
  const now = Date.now();
  const config = {
    ...stored,
    ...changes,
    deadline: stored.deadline && now + Math.max(idleMsOf(stored), MIN_LIFE_AFTER_WAKE_MS),
  };
  return store.containers.unpark(
    row,
    {
      status: "running",
      owner: store.serverId,
      sandbox_id,
      config: JSON.stringify(config),
      last_active_at: now,
      expires_at: config.deadline ?? now + idleMsOf(config),
    },
    admission.storedQuotaCheck(user.settings, oneContainer(config.spec)),
  );
}
