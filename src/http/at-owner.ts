import type { Request, RequestHandler } from "express";
import type { Caller } from "../access/caller.js";
import type { Reservation } from "../access/memory-budget.js";
import type { OwnedContainers } from "../containers/owned-containers.js";
import type { Peers } from "../peers/peers.js";
import { misdirected } from "../peers/peers.js";
import type { Servers } from "../peers/servers.js";
import { errors, hasErrorCode } from "../protocol/errors.js";
import { forward } from "./forward-to-peer.js";
import type { Requests } from "./requests.js";
import type { Answer } from "./route.js";

export interface OwnerOptions {
  requests: Requests;
  owned: OwnedContainers;
  peers: Peers;
  servers: Servers;
}

/** Answers a request here, or has it answered by the server that holds what it needs. */
export function atOwner(
  { requests, servers, owned, peers }: OwnerOptions,
  answer: Answer,
  containerIdOf: (request: Request) => unknown,
  isMonitoring = false,
): RequestHandler {
  return (request, response) => {
    const { tenant }: Caller = response.locals.caller;
    const id = containerIdOf(request);
    const isForwarded = peers.readToken(request.headers) !== undefined;
    response.locals.isQuiet = isMonitoring;

    async function answerHere(signal: AbortSignal): Promise<void> {
      // Find the owner first, because a body that a route has begun to read cannot be forwarded.
      if (typeof id === "string" && !id.includes("\0")) {
        if (servers.isStopping && isForwarded) await owned.handOver(owned.peek(tenant, id));
        await owned.locate(tenant, id);
      }
      await answer(request, response, signal);
    }

    async function handle(signal: AbortSignal): Promise<void> {
      // A stopping server still accepts requests from peers, such as the cancellation of a response that runs here.
      if (servers.isStopping && !isForwarded) {
        response.setHeader("connection", "close");
        throw errors.stopping();
      }
      try {
        await peers.runAtOwner(
          () => answerHere(signal),
          (peer) => forward(peers, peer, request, response, signal),
          signal,
        );
      } catch (error) {
        throw isForwarded && hasErrorCode(error, "server_stopping") ? misdirected() : error;
      }
    }

    // Work can go on for a moment after its client has left, and is counted until it ends.
    const memory: Reservation = response.locals.memory.share();
    return requests.handle(response, handle, isMonitoring).finally(() => memory.release());
  };
}
