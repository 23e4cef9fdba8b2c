import { setTimeout as sleep } from "node:timers/promises";
import type { Requests } from "../http/requests.js";
import type { App } from "./open.js";

const POLL_MS = 50;

/**
 * Waits up to `drain_ms` for active requests and background responses to finish. If there are peers, each container is handed over as soon as it
 * is idle.
 */
export async function drain(
  { settings, servers, containers, activeResponses, log }: App,
  requests: Requests,
): Promise<void> {
  servers.isStopping = servers.hasPeers;
  const isBusy = () => requests.hasActive || activeResponses.hasWork;
  for (const endAt = Date.now() + settings.drain_ms; isBusy() && Date.now() < endAt; await sleep(POLL_MS)) {
    if (servers.isStopping)
      await containers.owned.handOverIdle().catch((err) => log.warn({ err }, "a hand-over failed"));
  }
}
