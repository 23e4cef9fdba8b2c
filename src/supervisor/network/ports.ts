import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { PortReach } from "../../channel/messages.js";

/** A port whose backlog is full neither accepts nor refuses. */
const CONNECT_TIMEOUT_MS = 10_000;

/**
 * A service is dialled from and to addresses other than 127.0.0.1, as over a network. PostgreSQL and others ask no
 * password of that one. A sandbox has only its loopback interface, so these are still in 127.0.0.0/8.
 */
const FROM_OUTSIDE = { host: "127.77.1.1", localAddress: "127.77.1.2" };

interface Connection {
  socket: Socket;
  reach: PortReach;
}

export async function connectToPort(port: number, isService: boolean): Promise<Connection> {
  if (!isService) return { socket: await connectToLocalhost(port), reach: true };
  const fromOutside = () => connectTo({ ...FROM_OUTSIDE, port }).catch(() => undefined);
  const first = await fromOutside();
  if (first) return { socket: first, reach: true };

  const local = await connectToLocalhost(port);
  // The service may have begun to listen only after the first attempt.
  const second = await fromOutside();
  if (!second) return { socket: local, reach: "loopback" };
  local.destroy();
  return { socket: second, reach: true };
}

export const checkPort = (port: number, isService: boolean): Promise<PortReach> =>
  connectToPort(port, isService).then(
    ({ socket, reach }) => socket.destroy() && reach,
    () => false,
  );

/** A program that listens on `localhost` may have taken either address. */
const connectToLocalhost = (port: number): Promise<Socket> =>
  connectTo({ host: "127.0.0.1", port }).catch(() => connectTo({ host: "::1", port }));

async function connectTo(address: { host: string; port: number; localAddress?: string }): Promise<Socket> {
  const socket = connect({ ...address, allowHalfOpen: true, noDelay: true }).on("error", () => {});
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
