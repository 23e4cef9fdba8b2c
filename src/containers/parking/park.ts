import { errors } from "../../protocol/errors.js";
import { newId } from "../../protocol/ids.js";
import type { Draft } from "../../store/data-dir/blobs.js";
import { DAY_MS } from "../../util/time.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";
import { exportFiles } from "./archive.js";
import type { ParkingDeps } from "./deps.js";

export type ParkOutcome = "parked" | "in_use" | "too_large";

export interface ParkOptions {
  /** Cuts off whatever runs in it. */
  evenIfInUse?: boolean;
}

/**
 * Parks a container unless it is used meanwhile. The slow part, which copies files out, comes while it still runs, so
 * that a request need not wait for it and a failure loses nothing.
 */
export async function park(
  deps: ParkingDeps,
  container: RunningContainer,
  maxBytes: number,
  { evenIfInUse }: ParkOptions = {},
): Promise<ParkOutcome> {
  const { store, runtime } = deps;
  const { useCount, ended } = container;
  if (container.isHeld && !evenIfInUse) return "in_use";

  const packed = await container[SANDBOX].inspect(ended, async (sandbox) => {
    // Only the sandbox knows of a command that an earlier server started.
    if (!evenIfInUse && (await container.status()).runningCommands > 0) return undefined;
    // The engine counts the holes in a file, which the container's own limit does not.
    const sandboxBytes = Math.min((await runtime.stopping?.measure(sandbox.id)) ?? 0, container.config.spec.diskBytes);
    const citedBytes = (await store.citedFiles.use(container.id)).bytes;
    const archive = runtime.stopping ? undefined : await store.blobs.draft(await exportFiles(container, sandbox));
    return { archive, bytes: sandboxBytes + citedBytes + (archive?.bytes ?? 0) };
  });
  if (!packed) return "in_use";
  try {
    ended.throwIfAborted();
    if (container.useCount !== useCount && !evenIfInUse) return "in_use";
    if (packed.bytes > maxBytes) return "too_large";
    await commit(deps, container, packed.archive, packed.bytes);
    return "parked";
  } finally {
    await packed.archive?.discard();
  }
}

/** A sandbox stops before its row says "parked", or a peer could wake it in between and have it stopped under a command. */
async function commit(
  { settings, store, runtime, pool, activity }: ParkingDeps,
  container: RunningContainer,
  archive: Draft | undefined,
  parked_bytes: number,
): Promise<void> {
  const { row } = container;
  const { claim } = container[SANDBOX];
  const blobId = newId("parking");
  const record = async () => {
    const isStored = await store.containers.update(row, {
      status: "parked",
      config: row.config,
      sandbox_id: runtime.stopping ? row.sandbox_id : "",
      blob_id: archive ? blobId : null,
      parked_bytes,
      last_active_at: row.last_active_at,
      expires_at: Math.round(row.last_active_at + settings.park_days * DAY_MS),
    });
    // A peer has taken this server for dead.
    if (!isStored) throw errors.stopping();
  };

  container.markParked();
  try {
    await runtime.stopping?.stop(row.sandbox_id);
    // A write that fails may have been made all the same, so the blob is left to the sweep, which asks the store.
    if (archive) await store.blobs.keep(archive, blobId, record, { removesOnFailure: false });
    else await record();
  } finally {
    pool.launcher.forget(claim);
  }
  if (!runtime.stopping) pool.launcher.discard(claim);
  activity.emit("parked");
}
