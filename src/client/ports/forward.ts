import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { codeOf } from "../../util/errors.js";
import { splice } from "../../util/streams.js";
import { ShellyardError } from "../error.js";
import type { Transport } from "../transport.js";

export interface ForwardedPort extends AsyncDisposable {
  host: string;
  port: number;
  close(): Promise<void>;
}

export interface ForwardOptions {
  /** A free one if absent. */
  localPort?: number | undefined;
  /** Is told why a connection could not be passed on. Its client sees only that it was closed. */
  onError?: ((error: unknown) => void) | undefined;
}

const LOOPBACK = "127.0.0.1";

/** One connection to a port of a container. */
export function openTunnel(transport: Transport, path: string): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const request = transport.open("GET", path, { connection: "Upgrade", upgrade: "tcp" });
    request.on("upgrade", (_, socket, head) => {
      if (head.length > 0) socket.unshift(head);
      resolve(Object.assign(socket.setTimeout(0), { allowHalfOpen: true }));
    });
    transport.answerTo(request.end()).then((response) => {
      response.destroy();
      reject(new ShellyardError("The upgrade was dropped. Have the proxy pass 'Upgrade: tcp'.", "connection_failed"));
    }, reject);
  });
}

/** Listens on loopback, and joins each connection to one that `dial` makes. Listening keeps no process alive. */
export async function forward(
  dial: () => Promise<Socket>,
  { localPort = 0, onError }: ForwardOptions,
): Promise<ForwardedPort> {
  const sockets = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
    sockets.add(socket.on("error", () => {}).on("close", () => sockets.delete(socket)));
    dial().then(
      (tunnel) => splice(socket, tunnel),
      (error) => {
        socket.destroy();
        onError?.(error);
      },
    );
  }).unref();
  await once(server.listen(localPort, LOOPBACK), "listening").catch((cause) => {
    const message = `Cannot listen on port ${localPort} (${codeOf(cause)}). Leave localPort out to get a free one.`;
    throw new ShellyardError(message, "port_in_use", { cause });
  });

  const close = async () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { host: LOOPBACK, port: (server.address() as AddressInfo).port, close, [Symbol.asyncDispose]: close };
}
