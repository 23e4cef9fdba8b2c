import type { Peers } from "../peers/peers.js";
import { touchAtPeer } from "../peers/requests.js";
import type { Servers } from "../peers/servers.js";
import { OwnedByPeerError } from "../peers/servers.js";
import { creatorServerId, type Launcher } from "../sandbox/launcher.js";
import type { Runtime } from "../sandbox/runtime.js";
import type { ContainerStore } from "../store/container-store.js";
import { readRenamedAt } from "../store/data-dir/database-location.js";
import type { Store } from "../store/store.js";
import type { Containers } from "./containers.js";

/** A listing grows with the number of sandboxes, so it is repeated only after this many times its own duration. */
const REST_PER_LISTING = 20;
const MAX_COUNTED_MS = 5000;

/** Expires the containers that are past their deadline, and extends the deadline of those in use. */
export async function expireIdle(containers: Containers): Promise<void> {
  await Promise.all(
    containers.running.map((container) =>
      container.isHeld && !container.isPastDeadline ? container.touch() : containers.expireIfIdle(container),
    ),
  );
}

interface ReconcilerDeps {
  containers: Containers;
  launcher: Launcher;
  runtime: Runtime;
  servers: Servers;
  store: Store;
}

/** Makes the engine and the store agree: a sandbox with no container is removed, and a container with none is lost. */
export function createReconciler({
  containers,
  launcher,
  runtime,
  servers,
  store,
}: ReconcilerDeps): () => Promise<void> {
  let restUntil = 0;
  return async () => {
    const startedAt = Date.now();
    if (startedAt < restUntil) return;
    // A sandbox that starts while the engine is being asked may be missing from its answer.
    const started = containers.running.filter(({ row }) => !launcher.isStarting(row.sandbox_id));
    // The listing leaves out sandboxes from before the data folder was moved. Their loss is noticed when they are used.
    const renamedAt = await readRenamedAt(store.meta);
    const expected = started.filter(({ row }) => row.created_at >= renamedAt);
    const present = new Set(await runtime.list());
    restUntil = Date.now() + REST_PER_LISTING * Math.min(Date.now() - startedAt, MAX_COUNTED_MS);

    for (const container of expected)
      if (!present.has(container.row.sandbox_id)) await containers.markEnded(container, "lost");
    const unknown = [...present].filter((id) => !launcher.knows(id));
    for (const id of await leftovers(unknown, servers, store.containers)) await runtime.remove(id);
  };
}

/**
 * Returns the sandboxes that no container uses, except those that a live peer started. Peers are read before rows, so
 * that every row of a dead peer is seen.
 */
async function leftovers(sandboxIds: string[], servers: Servers, store: ContainerStore): Promise<string[]> {
  const peerIds = sandboxIds.length > 0 ? (await servers.peers()).map(({ id }) => id) : [];
  const candidates = sandboxIds.filter((id) => !peerIds.includes(creatorServerId(id)));
  const inUse = await store.sandboxesInUse(candidates);
  return candidates.filter((id) => !inUse.has(id));
}

/** Resets the idle timer of linked containers. `hold()` misses those that a peer owns, and those that woke later. */
export async function touchLinked(containers: Containers, peers: Peers): Promise<void> {
  const targets = containers.running.flatMap(({ tenant, config }) =>
    (config.links ?? []).map(({ container_id }) => [tenant, container_id] as const),
  );
  for (const [tenant, id] of targets) {
    await containers.findRunning(tenant, id).catch((error) => {
      if (!(error instanceof OwnedByPeerError)) throw error;
      touchAtPeer(peers, error.peer, tenant, id).catch(() => {});
    });
  }
}
