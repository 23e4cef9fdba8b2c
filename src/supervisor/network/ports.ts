import { once } from "node:events";
import { connect, type Socket } from "node:net";

/** A port whose backlog is full neither accepts nor refuses. */
const CONNECT_TIMEOUT_MS = 10_000;

/** A program that listens on `localhost` may have taken either address. */
export const connectToPort = (port: number): Promise<Socket> =>
  connectTo("127.0.0.1", port).catch(() => connectTo("::1", port));

async function connectTo(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true }).on("error", () => {});
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) });
    return socket;
  } catch (error) {
    socket.destroy();
    throw error;
  }
}
