import type { IncomingHttpHeaders } from "node:http";
import type { Duplex } from "node:stream";
import { splice } from "../util/streams.js";

/** What it takes to pass a request on to another HTTP server. */

export const HOP_BY_HOP_HEADERS = [
  "connection",
  "keep-alive",
  "transfer-encoding",
  "upgrade",
  "expect",
  "te",
  "trailer",
];

export const without = (headers: IncomingHttpHeaders, names: string[]): IncomingHttpHeaders =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name)));

/**
 * Node rewrites a `Content-Disposition` that follows `Content-Length`, with no check. Its bytes could then end the line, and
 * begin a header that nobody has seen.
 */
export const withLengthLast = ({ "content-length": length, ...others }: IncomingHttpHeaders): IncomingHttpHeaders =>
  length === undefined ? others : { ...others, "content-length": length };

/** Tells a client that the other server has switched protocols, and joins the two connections. */
export function joinUpgraded(client: Duplex, head: Buffer, headers: IncomingHttpHeaders, server: Duplex): void {
  const lines = Object.entries(headers).flatMap(([name, values = []]) =>
    [values].flat().map((value) => `${name}: ${value}\r\n`),
  );
  client.write(`HTTP/1.1 101 Switching Protocols\r\n${lines.join("")}\r\n`, "latin1");
  if (head.length > 0) client.unshift(head);
  splice(client, server);
}
