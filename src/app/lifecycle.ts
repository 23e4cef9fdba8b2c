import { once } from "node:events";
import { touchLinked } from "../containers/network/links.js";
import { createReconciler, expireIdle } from "../containers/sweeps.js";
import { codeOf, messageOf } from "../protocol/errors.js";
import { checkIsolation } from "../sandbox/isolation.js";
import { createUploadPurger } from "../uploads/purge.js";
import { waitAtMost } from "../util/signals.js";
import { DAY_MS } from "../util/time.js";
import type { Wired } from "./open.js";
import { Sweeper } from "./sweeper.js";

const PASSED_CHECK_VALID_MS = 30 * DAY_MS;

/** The start of the services, the chores that keep them in order, and their end. */
export function createLifecycle(app: Wired, unref = false) {
  const { settings, store, containers, responses, recovery, pool, lease, turnLog, log } = app;
  let sweeper: Sweeper | undefined;

  return {
    leaseLost: lease ? once(lease, "lost").then(([reason]) => String(reason)) : new Promise<string>(() => {}),

    checkIsolation: () => checkIsolation(app.runtime, pool.launcher),

    /** `url` is where other servers reach this one. */
    async start(url: string): Promise<void> {
      await lease?.take(url);
      // After the lease, or another server's sweep would take the check's pods for leftovers.
      if (!settings.accept_open_network && app.runtime.addressOf) await requireIsolation(app);
      await containers.owned.adoptOrphans();
      await recovery.run();
      sweeper = new Sweeper(createBackgroundJobs(app), settings.sweep_interval_ms, log);
      if (unref) sweeper.unref();
    },

    /** Containers stay, for the other servers, or whoever opens the same store next. */
    async close(): Promise<void> {
      await waitAtMost(Promise.all([sweeper?.stop(), responses.stopAll()]));
      containers.disconnect();
      await lease?.giveUp();
      await pool.close();
      turnLog.close();
      await store.close();
    },
  };
}

/** A full cluster has no room for the check. It must not also lose its servers, so a recent pass then stands. */
async function requireIsolation({ runtime, pool, store: { meta }, settings, log }: Wired): Promise<void> {
  const key = `isolation_checked_at:${settings.namespace}`;
  try {
    await checkIsolation(runtime, pool.launcher);
    await meta.set(key, String(Date.now()));
  } catch (error) {
    const hadNoRoom = codeOf(error) === "unschedulable" || messageOf(error).includes("exceeded quota");
    if (!hadNoRoom) await meta.set(key, "0");
    if (Date.now() - Number(await meta.remember(key, () => "0")) > PASSED_CHECK_VALID_MS) throw error;
    log.warn(`The NetworkPolicy was not checked again. ${messageOf(error)}`);
  }
}

function createBackgroundJobs(app: Wired) {
  const { settings, store, pool, containers, servers, recovery, approvals, turnLog } = app;
  return {
    pool: () => pool.maintain(),
    expiry: () => expireIdle(containers),
    engine: createReconciler({ ...app, launcher: pool.launcher, store: store.containers }),
    approvals: () => approvals.expireOverdue(),
    uploads: createUploadPurger(store),
    async retention() {
      for (const table of [store.containers, store.responses, store.items, store.idempotency])
        await table.purge(Date.now());
      for (const old of [store.approvals, turnLog])
        await old.purge(Math.round(Date.now() - settings.retention_days * DAY_MS));
    },
    ...(servers.hasPeers && {
      links: () => touchLinked(containers),
      async takeOver() {
        if (servers.isStopping) return;
        await containers.owned.adoptOrphans();
        await recovery.run();
      },
    }),
  };
}
