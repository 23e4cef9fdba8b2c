import type { Duplex } from "node:stream";
import type { PortAddress } from "../../peers/peer-ports.js";
import { errors } from "../../protocol/errors.js";
import { parseLinkPort } from "../../protocol/service.js";
import { SupervisorError } from "../../sandbox/channel-errors.js";
import type { ConnectionListener } from "../../sandbox/connections.js";
import { onAbort } from "../../util/signals.js";
import { splice } from "../../util/streams.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";
import { keepAccepting } from "./keep-accepting.js";

/** The containers at the other end of a container's links. */
export interface LinkTargets {
  /** Keeps one from expiring, if this server owns it, until the returned function is called. */
  hold(id: string): (() => void) | undefined;
  connect(address: PortAddress): Promise<Duplex>;
}

/** Carries a container's connections to the containers that it links to, and keeps those from expiring before it. */
export function attachLinks(container: RunningContainer, targets: LinkTargets): void {
  const routes = (container.config.links ?? []).flatMap(({ name, container_id: containerId, ports }) => {
    const release = targets.hold(containerId);
    if (release) onAbort(container.ended, release);
    return [...new Set(ports)].map((port) => ({ name, ...parseLinkPort(port), containerId }));
  });
  if (routes.length === 0) return;

  container[SANDBOX].addSetupStep("links", (sandbox) =>
    sandbox.openLinks(routes.map(({ name, port }) => ({ name, port }))).catch((error) => {
      throw error instanceof SupervisorError ? errors.invalid("links", `A link failed: ${error.message}.`) : error;
    }),
  );

  // The sandbox sends only the index of a route, so it can reach no other port.
  const onConnection: ConnectionListener = (socket, index) => {
    const route = routes[index];
    const refuse = () => void socket.destroy(new Error("the linked port is closed"));
    if (!route) return refuse();
    targets
      .connect({ tenant: container.tenant, containerId: route.containerId, port: route.targetPort })
      .then((tunnel) => splice(socket, tunnel), refuse);
  };
  void keepAccepting(container, "links", onConnection, container.ended);
}
