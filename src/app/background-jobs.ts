import { createReconciler, expireIdle, touchLinked } from "../containers/sweeps.js";
import { createUploadPurger } from "../uploads/purge.js";
import { DAY_MS } from "../util/time.js";
import type { Parts } from "./wire.js";

/** The jobs that the sweeper runs every `sweep_interval_ms`, by name. */
export function createBackgroundJobs(parts: Parts): Record<string, () => unknown> {
  const { store, runtime, pool, containers, servers, peers, approvals } = parts;
  return {
    pool: () => pool.maintain(),
    expiry: () => expireIdle(containers),
    engine: createReconciler({ containers, runtime, servers, launcher: pool.launcher, store: store.containers }),
    approvals: () => approvals.expireOverdue(),
    uploads: createUploadPurger(store),
    retention: () => purgeOldRecords(parts),
    ...(servers.hasPeers && {
      links: () => touchLinked(containers, peers),
      takeOver: () => servers.isStopping || takeOverFromDeadServers(parts),
    }),
  };
}

/** Adopts their containers, ends or resumes their responses, and logs their open calls as interrupted. */
export async function takeOverFromDeadServers({ containers, recovery, servers, callLogs }: Parts): Promise<void> {
  await containers.owned.adoptOrphans();
  for (const { name } of await servers.orphans(callLogs.listOpen())) callLogs.closeOrphan(name);
  await recovery.run();
}

async function purgeOldRecords({ settings, store, turnLog }: Parts): Promise<void> {
  for (const table of [store.containers, store.responses, store.items, store.idempotency])
    await table.purge(Date.now());
  const cutoff = Math.round(Date.now() - settings.retention_days * DAY_MS);
  await store.approvals.purge(cutoff);
  turnLog.purge(cutoff);
}
