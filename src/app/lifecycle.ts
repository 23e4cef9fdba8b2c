import { once } from "node:events";
import { hasErrorCode } from "../protocol/errors.js";
import { checkIsolation } from "../sandbox/isolation.js";
import { NamespaceQuotaError } from "../sandbox/runtime.js";
import { messageOf } from "../util/errors.js";
import { waitAtMost } from "../util/signals.js";
import { DAY_MS } from "../util/time.js";
import { createBackgroundJobs, takeOverFromDeadServers } from "./background-jobs.js";
import { Sweeper } from "./sweeper.js";
import type { Parts } from "./wire.js";

const PASSED_CHECK_VALID_MS = 30 * DAY_MS;

export interface Lifecycle {
  /** `url` is where peers reach this server. */
  start(url: string): Promise<void>;
  /** Containers stay, for the peers or for whoever opens the same store next. */
  close(): Promise<void>;
  /** Resolves, with the reason, if peers have taken over from this server. */
  leaseLost: Promise<string>;
  /** Rejects if a sandbox on Kubernetes can reach another pod, or be reached by one. */
  checkIsolation(): Promise<void>;
}

export function createLifecycle(parts: Parts, unref = false): Lifecycle {
  const { settings, store, runtime, containers, activeResponses, pool, lease, turnLog, log } = parts;
  let sweeper: Sweeper | undefined;

  return {
    leaseLost: lease ? once(lease, "lost").then(([reason]) => String(reason)) : new Promise<string>(() => {}),
    checkIsolation: () => checkIsolation(runtime, pool.launcher),

    async start(url) {
      await lease?.take(url);
      // This comes after the lease, or a peer's sweep would take the check's pods for leftovers.
      if (runtime.kind === "kubernetes" && !settings.accept_open_network) await requireIsolation(parts);
      await takeOverFromDeadServers(parts);
      sweeper = new Sweeper(createBackgroundJobs(parts), settings.sweep_interval_ms, log);
      if (unref) sweeper.unref();
    },

    async close() {
      await waitAtMost(Promise.all([sweeper?.stop(), activeResponses.stopAll()]));
      containers.disconnect();
      await lease?.giveUp();
      await pool.close();
      turnLog.close();
      await store.close();
    },
  };
}

/**
 * Checks that the NetworkPolicy is enforced. If the cluster has no room for the check's pods, a check that passed in
 * the last 30 days is accepted, so that servers can still start.
 */
async function requireIsolation({ runtime, pool, store: { meta }, settings, log }: Parts): Promise<void> {
  const key = `isolation_checked_at:${settings.namespace}`;
  try {
    await checkIsolation(runtime, pool.launcher);
    await meta.set(key, String(Date.now()));
  } catch (error) {
    const hadNoRoom = hasErrorCode(error, "unschedulable") || error instanceof NamespaceQuotaError;
    if (!hadNoRoom) await meta.set(key, "0");
    if (Date.now() - Number(await meta.remember(key, () => "0")) > PASSED_CHECK_VALID_MS) throw error;
    log.warn(`The NetworkPolicy was not checked again. ${messageOf(error)}`);
  }
}
