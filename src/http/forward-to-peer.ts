import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Request, Response } from "express";
import { MISDIRECTED, misdirected, PeerDeclinedError, type Peers } from "../peers/peers.js";
import { requestUpgrade } from "../peers/requests.js";
import type { Peer } from "../peers/servers.js";
import { errors } from "../protocol/errors.js";
import { onAbort } from "../util/signals.js";
import { HOP_BY_HOP_HEADERS, joinUpgraded, without } from "./relaying.js";
import { forbidRetry } from "./route.js";

const BODY_ENCODING_HEADERS = ["content-length", "content-encoding"];

/**
 * Forwards a request to the peer that owns its object. A request that was already forwarded is sent back instead, so
 * none can loop.
 */
export async function forward(peers: Peers, peer: Peer, request: Request, response: Response, signal: AbortSignal) {
  if (peers.readToken(request.headers)) throw misdirected();
  // A stream that has begun here cannot continue at the peer, so the client is told to ask again.
  if (response.headersSent) throw errors.stopping();
  const isRead = request.body !== undefined;
  const headers = without(request.headers, [...HOP_BY_HOP_HEADERS, ...(isRead ? BODY_ENCODING_HEADERS : [])]);
  const hasStream = !isRead && Boolean(request.get("transfer-encoding") ?? Number(request.get("content-length")));
  if (hasStream && !headers["content-length"]) headers["transfer-encoding"] = "chunked";

  const call = await peers.request(peer, request.method, request.originalUrl, headers);
  const unlink = onAbort(signal, () => call.destroy(signal.reason));
  try {
    if (hasStream) request.pipe(call).flushHeaders();
    else call.end(isRead ? JSON.stringify(request.body) : undefined);

    const [answer]: IncomingMessage[] = await once(call, "response").catch(() => {
      if (request.method === "GET" && !hasStream && !signal.aborted) throw new PeerDeclinedError();
      // The owner has died or this server is stopping, and the work may have begun.
      if (request.method !== "GET" && !request.get("idempotency-key")) forbidRetry(response);
      throw signal.aborted ? signal.reason : errors.cutOff();
    });
    if (!answer || answer.statusCode === MISDIRECTED)
      throw hasStream ? errors.peerUnreachable(peer.url) : new PeerDeclinedError();

    // The peer logs and counts the request.
    response.locals.isQuiet = true;
    response.writeHead(answer.statusCode ?? 502, without(answer.headers, HOP_BY_HOP_HEADERS));
    if (!answer.headers["content-length"]) response.flushHeaders();
    // A failure breaks the client's connection, as the death of a single server would.
    await pipeline(answer, response).catch(() => {});
  } finally {
    unlink();
    if (hasStream) request.unpipe(call).resume();
    call.destroy();
  }
}

/** Does the same for a request that becomes a WebSocket. */
export async function forwardUpgrade(peers: Peers, peer: Peer, request: IncomingMessage, socket: Duplex, head: Buffer) {
  if (peers.readToken(request.headers)) throw misdirected();
  const owner = await requestUpgrade(await peers.request(peer, "GET", request.url ?? "", request.headers));
  joinUpgraded(socket, head, owner.answer.headers, owner.socket);
}
