import type { Duplex } from "node:stream";
import type { PortAddress } from "../../peers/peer-ports.js";
import { openPeerPort } from "../../peers/peer-ports.js";
import type { Peers } from "../../peers/peers.js";
import { ApiError } from "../../protocol/errors.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";

/** Connects to a port on a container's loopback, whichever server owns the container. */
export const connectToPort = (
  open: () => Promise<RunningContainer>,
  peers: Peers,
  address: PortAddress,
): Promise<Duplex> =>
  peers.runAtOwner<Duplex>(
    async () => connectHere(await open(), address.port),
    (peer) => openPeerPort(peers, peer, address),
  );

export const isPortOpen = (container: RunningContainer, port: number, signal: AbortSignal): Promise<boolean> =>
  container[SANDBOX].use(signal, (sandbox) => sandbox.isPortOpen(port));

/** The container does not expire while the connection lasts. */
async function connectHere(container: RunningContainer, port: number): Promise<Duplex> {
  const tunnel = await container[SANDBOX].use(container.ended, (sandbox) => sandbox.connectToPort(port));
  if (!tunnel) {
    const message = `Nothing listens on port ${port} of the container's loopback. Start the program, or wait for it.`;
    throw new ApiError(502, "port_closed", message);
  }
  if (!tunnel.destroyed) tunnel.on("close", container.hold());
  return tunnel;
}
