import type { Duplex } from "node:stream";
import type { PortAddress } from "../../peers/peer-ports.js";
import { openPeerPort } from "../../peers/peer-ports.js";
import type { Peers } from "../../peers/peers.js";
import { ApiError } from "../../protocol/errors.js";
import type { PortState } from "../../protocol/service.js";
import { warnings, warningsField } from "../../protocol/warnings.js";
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

export async function checkPort(container: RunningContainer, port: number, signal: AbortSignal): Promise<PortState> {
  const reach = await container[SANDBOX].use(signal, (sandbox) => sandbox.checkPort(port));
  return { port, open: reach !== false, ...warningsField(reach === "loopback" ? [warnings.loopbackOnly(port)] : []) };
}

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
