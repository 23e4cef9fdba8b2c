import type { RequestHandler } from "express";

/**
 * Drops a client that has stopped sending its request, or reading its answer. It would otherwise hold its memory and
 * its container for ever. A route can allow more time with `response.setTimeout`.
 */
export const dropIfStalled =
  (timeoutMs: number): RequestHandler =>
  (request, response, next) => {
    const { socket } = request;
    // The timer fires when no byte has moved either way. That is no fault of a client that waits for its answer.
    response.setTimeout(timeoutMs, () => {
      const isOwedBody = !request.complete && request.readableLength === 0;
      if (isOwedBody || socket.writableLength > 0) socket.destroy();
      else socket.setTimeout(socket.timeout ?? timeoutMs);
    });
    next();
  };

/**
 * Holds a pipelined request back until the answers before it have been sent. Node never closes a response that is still
 * in the queue, so whatever it held would stay held if the client left.
 */
export const serializePipelined: RequestHandler = (_, response, next) => {
  if (response.socket) next();
  else response.once("socket", () => process.nextTick(next));
};
