import type { IncomingMessage } from "node:http";
import { errors } from "../protocol/errors.js";

/**
 * Yields a request's body. If the reader stops early, the rest is discarded, so that a client that is still sending
 * gets the answer.
 */
export async function* streamedBody(request: IncomingMessage): AsyncGenerator<Buffer> {
  try {
    yield* request.iterator({ destroyOnReturn: false });
  } catch (error) {
    throw request.destroyed && !request.complete ? errors.cancelled() : error;
  } finally {
    request.resume();
  }
}
