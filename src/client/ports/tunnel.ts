import type { Socket } from "node:net";
import { ShellyardError } from "../error.js";
import type { Transport } from "../transport.js";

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
