import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import type { Authenticate } from "../access/authenticate.js";
import type { Containers } from "../containers/containers.js";
import { joinPort } from "../containers/network/ports.js";
import { errors } from "../protocol/errors.js";
import { parse } from "../protocol/parse.js";
import { portParams } from "../protocol/service.js";

export const PORT_PATH = /^\/v1\/containers\/([\w-]+)\/ports\/([^/?]+)(?:\?|$)/;

const SWITCHING = "HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\nupgrade: tcp\r\n\r\n";

/** Turns a request into a connection to a container's port. It rejects only before it has written anything. */
export async function upgradeToPort(
  { containers, authenticate }: { containers: Containers; authenticate: Authenticate },
  { method, url = "", headers }: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): Promise<void> {
  if (head.length > 0) socket.unshift(head);
  const { tenant } = await authenticate(headers);
  const [, id = "", port] = PORT_PATH.exec(url) ?? [];
  if (method !== "GET" || headers.upgrade?.toLowerCase() !== "tcp")
    throw errors.invalid(null, "A port carries plain bytes. Send GET with 'Upgrade: tcp'.");
  const address = { tenant, containerId: id, ...parse(portParams, { port }) };
  await joinPort(containers, address, socket, () => socket.write(SWITCHING));
}
