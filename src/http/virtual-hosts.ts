import type { IncomingMessage, ServerResponse } from "node:http";
import type { Duplex } from "node:stream";

/** Host names that share the server's port and have none of its routes. */
export interface VirtualHosts {
  serves(host: string | undefined): boolean;
  answer(request: IncomingMessage, response: ServerResponse): Promise<void>;
  /** It may reject only before it has written to the socket. */
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void>;
}
