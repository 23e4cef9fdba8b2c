import { once } from "node:events";
import type { ClientRequest, IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { json } from "node:stream/consumers";
import type { ErrorBody } from "../protocol/error-body.js";
import { relayedCode } from "../protocol/error-codes.js";
import { ApiError } from "../protocol/errors.js";
import { isDeclinedByPeer, PeerDeclinedError, type Peers } from "./peers.js";
import type { Peer } from "./servers.js";

/** Counts as activity in a container that another server holds. */
export async function touchAtPeer(peers: Peers, peer: Peer, tenant: string, containerId: string): Promise<void> {
  const request = await peers.request(peer, "GET", `/v1/containers/${containerId}`, {}, tenant);
  request.on("response", (answer) => answer.resume()).end();
}

/** Resolves with a peer's JSON answer to a GET in a tenant's name. */
export async function askPeer(
  peers: Peers,
  peer: Peer,
  tenant: string,
  path: string,
  timeoutMs: number,
): Promise<unknown> {
  const request = await peers.request(peer, "GET", path, {}, tenant);
  const timer = setTimeout(() => request.destroy(new Error("timed out")), timeoutMs);
  try {
    const [answer] = await once(request.end(), "response");
    return await json(answer);
  } finally {
    clearTimeout(timer);
  }
}

/** Sends a request for an upgrade to a peer, and throws the peer's error if it refuses. */
export const requestUpgrade = (request: ClientRequest): Promise<{ answer: IncomingMessage; socket: Socket }> =>
  new Promise((resolve, reject) => {
    request.on("upgrade", (answer, socket, head) => {
      if (head.length > 0) socket.unshift(head);
      resolve({ answer, socket: Object.assign(socket, { allowHalfOpen: true }) });
    });
    request.on("response", async (answer) => {
      const { statusCode = 502 } = answer;
      const { error } = (await json(answer).catch(() => ({}))) as { error?: ErrorBody };
      reject(
        error && !isDeclinedByPeer(error.code)
          ? new ApiError(statusCode, error.code === null ? null : relayedCode(error.code), error.message)
          : new PeerDeclinedError(),
      );
    });
    request.on("error", () => reject(new PeerDeclinedError())).end();
  });
