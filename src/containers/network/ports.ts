import type { Duplex } from "node:stream";
import { openPeerPort, type PortAddress } from "../../peers/peer-ports.js";
import { ApiError } from "../../protocol/errors.js";
import { splice } from "../../util/streams.js";
import type { Containers } from "../containers.js";
import type { RunningContainer } from "../running-container.js";

/** Joins a connection to a port on a container's loopback, whichever server holds the container. */
export async function joinPort(
  containers: Containers,
  address: PortAddress,
  client: Duplex,
  onOpen = () => {},
): Promise<void> {
  const { peers } = containers;
  const tunnel = await peers.runAtOwner<Duplex>(
    async () => openPort(await containers.open(address.tenant, address.containerId), address.port),
    (peer) => openPeerPort(peers, peer, address),
  );
  onOpen();
  splice(client, tunnel);
}

/** The container does not expire while the connection lasts. */
async function openPort(container: RunningContainer, port: number): Promise<Duplex> {
  const tunnel = await container.use(container.ended, (sandbox) => sandbox.connectToPort(port));
  if (!tunnel) {
    const message = `Nothing listens on port ${port} of the container's loopback. Start the program, or wait for it.`;
    throw new ApiError(502, "port_closed", message);
  }
  if (!tunnel.destroyed) tunnel.on("close", container.hold());
  return tunnel;
}
