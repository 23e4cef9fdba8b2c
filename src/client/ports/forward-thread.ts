// The thread that carries forwarded ports. It listens on loopback, and joins each connection to a tunnel.
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { parentPort, workerData } from "node:worker_threads";
import type { PortState } from "../../protocol/service.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { splice } from "../../util/streams.js";
import { ShellyardError } from "../error.js";
import { Transport } from "../transport.js";
import { type Failure, type ForwardEvent, type ForwardRequest, LOOPBACK, type ThreadData } from "./messages.js";
import { openTunnel } from "./tunnel.js";

const { baseUrl, apiKey }: ThreadData = workerData;
const transport = new Transport(baseUrl, apiKey);
const closers = new Map<number, () => void>();

const report = (id: number, event: ForwardEvent) => parentPort?.postMessage({ id, ...event });

const toFailure = (error: unknown): Failure =>
  error instanceof ShellyardError
    ? { message: error.message, code: error.code, status: error.status }
    : { message: messageOf(error), code: "connection_failed", status: undefined };

async function open(id: number, path: string, localPort: number): Promise<ForwardEvent> {
  // A wrong port or a box that has gone must fail here, where the error can be seen.
  const target = await transport.json<PortState>("GET", path);
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
    openTunnel(transport, path).then(
      (tunnel) => splice(socket, tunnel),
      (error) => {
        report(id, { type: "connection_failed", failure: toFailure(error) });
        socket.destroy();
      },
    );
  });
  await once(server.listen(localPort, LOOPBACK), "listening").catch((cause) => {
    const message = `Cannot listen on port ${localPort} (${codeOf(cause)}). Leave localPort out to get a free one.`;
    throw new ShellyardError(message, "port_in_use");
  });
  closers.set(id, () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return { type: "opened", port: (server.address() as AddressInfo).port, target };
}

function close(id: number): ForwardEvent {
  closers.get(id)?.();
  closers.delete(id);
  return { type: "closed" };
}

parentPort?.on("message", async (request: ForwardRequest) => {
  const { id } = request;
  try {
    report(id, request.type === "open" ? await open(id, request.path, request.localPort) : close(id));
  } catch (error) {
    report(id, { type: "failed", failure: toFailure(error) });
  }
});
