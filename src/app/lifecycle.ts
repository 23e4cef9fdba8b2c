import { once } from "node:events";
import { touchLinked } from "../containers/network/links.js";
import { expireIdle, reconciler } from "../containers/sweeps.js";
import { codeOf, messageOf } from "../protocol/errors.js";
import { checkIsolation } from "../sandbox/isolation.js";
import { uploadPurger } from "../uploads/purge.js";
import { briefly } from "../util/signals.js";
import { DAY_MS } from "../util/time.js";
import type { Wired } from "./open.js";
import { Sweeper } from "./sweeper.js";

const PASS_STANDS_MS = 30 * DAY_MS;

/** The start of the services, the chores that keep them in order, and their end. */
export function lifeOf(services: Wired, unref = false) {
  const { settings, store, containers, responses, recovery, pool, lease, turnLog, log } = services;
  let sweeper: Sweeper | undefined;

  return {
    leaseLost: lease ? once(lease, "lost").then(([reason]) => String(reason)) : new Promise<string>(() => {}),

    checkIsolation: () => checkIsolation(services.runtime, pool.launcher),

    /** `url` is where other servers reach this one. */
    async start(url: string): Promise<void> {
      await lease?.take(url);
      // After the lease, or another server's sweep would take the check's pods for leftovers.
      if (!settings.accept_open_network && services.runtime.addressOf) await requireIsolation(services);
      await containers.sessions.adoptOrphans();
      await recovery.run();
      sweeper = new Sweeper(choresOf(services), settings.sweep_interval_ms, log);
      if (unref) sweeper.unref();
    },

    /** Containers stay, for the other servers, or whoever opens the same store next. */
    async close(): Promise<void> {
      await briefly(Promise.all([sweeper?.stop(), responses.stopAll()]));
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
    if (Date.now() - Number(await meta.remember(key, () => "0")) > PASS_STANDS_MS) throw error;
    log.warn(`The NetworkPolicy was not checked again. ${messageOf(error)}`);
  }
}

function choresOf(services: Wired) {
  const { settings, store, pool, containers, servers, recovery, approvals, turnLog } = services;
  return {
    pool: () => pool.maintain(),
    expiry: () => expireIdle(containers),
    engine: reconciler({ ...services, launcher: pool.launcher, store: store.containers }),
    approvals: () => approvals.expireOverdue(),
    uploads: uploadPurger(store),
    async retention() {
      for (const table of [store.containers, store.responses, store.items, store.idempotency])
        await table.purge(Date.now());
      for (const old of [store.approvals, turnLog])
        await old.purge(Math.round(Date.now() - settings.retention_days * DAY_MS));
    },
    ...(servers.areSeveral && {
      links: () => touchLinked(containers),
      async takeOver() {
        if (servers.isLeaving) return;
        await containers.sessions.adoptOrphans();
        await recovery.run();
      },
    }),
  };
}
