import { type Agent, request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { codeOf } from "../util/errors.js";
import { withTimeout } from "../util/signals.js";

/** The `openai` client reads the body of an error whole, so it is cut at this size. */
const MAX_ERROR_BYTES = 1 << 20;

export class IdleTimeoutError extends Error {
  constructor(readonly limitMs: number) {
    super(`nothing arrived for ${limitMs} ms`);
  }
}

/**
 * A `fetch` whose only time limit is on silence. Node's own gives up after five minutes, which a model on a CPU can
 * spend reading its prompt. Redirects are not followed, since they would take the key to another address.
 * It is built on `node:http` because undici does not tell whether a connection that was reset had been reused.
 */
export function fetchWithIdleTimeout(idleTimeoutMs: number, agent?: Agent): typeof fetch {
  return async function send(input, init = {}): Promise<Response> {
    const url = new URL(String(input));
    const request = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, {
      agent,
      method: init.method,
      headers: Object.fromEntries(new Headers(init.headers)),
      signal: init.signal ?? undefined,
    });

    // The clock runs only during a wait, so a slow reader is not taken for a silent server.
    const unlessIdle = <Value>(waiting: Promise<Value>) =>
      withTimeout(idleTimeoutMs, waiting, () => {
        request.destroy();
        return new IdleTimeoutError(idleTimeoutMs);
      });

    const reply = await unlessIdle(
      new Promise<IncomingMessage>((resolve, reject) => {
        request.on("response", resolve).on("error", reject).end(init.body);
      }),
    ).catch((error) => {
      if (request.reusedSocket && ["ECONNRESET", "EPIPE"].includes(String(codeOf(error)))) return undefined;
      throw error;
    });
    // The server had closed that kept connection, as llama.cpp does after each stream.
    if (!reply) return send(input, init);
    const status = reply.statusCode ?? 502;
    let bytes = 0;
    const chunks: AsyncIterator<Buffer> = reply[Symbol.asyncIterator]();
    const body = new ReadableStream<Uint8Array>(
      {
        async pull(controller) {
          const next = await unlessIdle(chunks.next());
          if (next.done) return controller.close();
          controller.enqueue(next.value);
          bytes += next.value.length;
          if (status < 300 || bytes < MAX_ERROR_BYTES) return;
          controller.close();
          request.destroy();
        },
        // Reading off the rest of a finished reply frees its connection for the next step.
        async cancel() {
          if (!reply.complete) request.destroy();
          else while (!(await chunks.next()).done);
        },
      },
      { highWaterMark: 0 },
    );
    const headers = Object.entries(reply.headers).map(([name, value]): [string, string] => [name, String(value)]);
    if (![204, 205, 304].includes(status)) return new Response(body, { status, headers });
    reply.resume();
    return new Response(null, { status, headers });
  };
}
