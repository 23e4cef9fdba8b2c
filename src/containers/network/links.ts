import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { touchAtPeer } from "../../peers/peer-ports.js";
import { OwnedByPeerError } from "../../peers/servers.js";
import { errors } from "../../protocol/errors.js";
import { SupervisorError } from "../../sandbox/channel-errors.js";
import { SandboxGone } from "../../sandbox/runtime.js";
import { onAbort } from "../../util/signals.js";
import type { Containers } from "../containers.js";
import type { RunningContainer } from "../running-container.js";
import { joinPort } from "./ports.js";

const RECONNECT_PAUSE_MS = 500;

/** Carries a container's connections to the containers that it links to, and keeps those from expiring before it. */
export function attachLinks(container: RunningContainer, containers: Containers): void {
  const { tenant } = container.row;
  const routes = (container.config.links ?? []).flatMap(({ name, container_id: containerId, ports }) => {
    const target = containers.owned.peek(tenant, containerId);
    if (target) onAbort(container.ended, target.hold());
    return [...new Set(ports)].map((port) => ({ name, port, containerId }));
  });
  if (routes.length === 0) return;

  container.prepareWith("links", () =>
    container.claim.sandbox.openLinks(routes.map(({ name, port }) => ({ name, port }))).catch((error) => {
      throw error instanceof SupervisorError ? errors.invalid("links", `A link failed: ${error.message}.`) : error;
    }),
  );
  // The sandbox says only which of its routes it wants, so it can reach no other.
  void serve(container, (socket, index) => {
    const route = routes[index];
    const refuse = () => socket.destroy(new Error("the linked port is closed"));
    if (route) joinPort(containers, { tenant, ...route }, socket).catch(refuse);
    else refuse();
  });
}

/** A hold reaches only what this server owned when the link was made. The rest is kept alive by activity. */
export async function touchLinked(containers: Containers): Promise<void> {
  const { peers } = containers;
  const targets = containers.running.flatMap(({ row, config }) =>
    (config.links ?? []).map(({ container_id }) => [row.tenant, container_id] as const),
  );
  for (const [tenant, id] of targets) {
    await containers.findRunning(tenant, id).catch((error) => {
      if (!(error instanceof OwnedByPeerError)) throw error;
      touchAtPeer(peers, error.peer, tenant, id).catch(() => {});
    });
  }
}

async function serve(
  { claim, ended }: RunningContainer,
  onConnection: (socket: Duplex, index: number) => void,
): Promise<void> {
  while (!ended.aborted) {
    try {
      await claim.started;
      await claim.sandbox.acceptConnections(onConnection, ended, "links");
    } catch (error) {
      if (error instanceof SandboxGone) return;
    }
    await sleep(RECONNECT_PAUSE_MS, undefined, { ref: false });
  }
}
