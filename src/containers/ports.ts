import type { Duplex } from "node:stream";
import { ApiError } from "../protocol/errors.js";
import { splice } from "../protocol/streams.js";
import type { Session } from "./session.js";

/** Joins a connection to a port on the container's loopback. The container does not expire while it lasts. */
export async function joinPort(session: Session, port: number, peer: Duplex, onOpen = () => {}): Promise<void> {
  const tunnel = await session.use(session.ended, (sandbox) => sandbox.connectToPort(port));
  if (!tunnel) {
    const message = `Nothing listens on port ${port} of the container's loopback. Start the program, or wait for it.`;
    throw new ApiError(502, "port_closed", message);
  }
  if (!tunnel.destroyed) tunnel.on("close", session.hold());
  onOpen();
  splice(peer, tunnel);
}
