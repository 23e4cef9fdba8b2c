import { logEndings } from "../commands/processes/endings.js";
import { createIdleParker } from "../containers/parking/park-idle.js";
import { createReconciler, expireIdle, touchLinked } from "../containers/sweeps.js";
import { shrinkDatabase } from "../store/database/shrink.js";
import { createUploadPurger } from "../uploads/purge.js";
import { DAY_MS } from "../util/time.js";
import type { Job } from "./sweeper.js";
import type { Parts } from "./wire.js";

/** The jobs that the sweeper runs every `sweep_interval_ms`, by name. */
export function createBackgroundJobs(parts: Parts): Record<string, Job> {
  const { store, runtime, pool, containers, servers, peers, approvals, disk } = parts;
  // These jobs free space, so if the disk is full they get some of the reserve for their next run.
  const withRoom = (job: () => Promise<void>) => () =>
    job().catch((error) => {
      disk?.makeRoom();
      throw error;
    });
  return {
    pool: () => pool.maintain(),
    expiry: () => expireIdle(containers),
    parking: createIdleParker(containers, parts.settings, parts.log),
    parked: withRoom(() => containers.parking.parked.sweep()),
    processes: () => logEndings(parts.turnLog, containers.running),
    links: () => touchLinked(containers, peers),
    engine: createReconciler({ containers, runtime, servers, launcher: pool.launcher, store }),
    approvals: () => approvals.expireOverdue(),
    uploads: withRoom(createUploadPurger(store)),
    retention: withRoom(() => purgeOldRecords(parts)),
    disk: async (signal) => {
      await shrinkDatabase(store.db, signal);
      disk?.refill();
    },
    ...(servers.hasPeers && {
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
  const cutoff = Math.round(Date.now() - settings.retention_days * DAY_MS);
  turnLog.purge(cutoff);
  for (const table of [
    store.containers,
    store.responses,
    store.items,
    store.idempotency,
    store.unanswered,
    store.previews,
  ])
    await table.purge(Date.now());
  for (const table of [store.approvals, store.deletedContainers]) await table.purge(cutoff);
  const conversationDays = settings.conversation_retention_days;
  if (conversationDays) await store.conversations.purge(Math.round(Date.now() - conversationDays * DAY_MS));
}
