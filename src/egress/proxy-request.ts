import { once } from "node:events";
import { request as httpRequest, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import type { HttpRoute } from "./dialer.js";
import type { SecretSwap } from "./secret-swap.js";

const HOP_BY_HOP = [
  "connection",
  "keep-alive",
  "proxy-authorization",
  "proxy-connection",
  "te",
  "trailer",
  "upgrade",
  "expect",
];

/** These headers could make a site echo a secret compressed or in pieces, where it cannot be recognised and removed. */
const HEADERS_THAT_HIDE_ECHOES = ["accept-encoding", "range", "if-range"];

const DECODERS: Record<string, () => Transform> = {
  gzip: createUnzip,
  deflate: createUnzip,
  br: createBrotliDecompress,
};

function rewrite(
  headers: IncomingHttpHeaders,
  dropped: string[],
  change = (text: string) => text,
): IncomingHttpHeaders {
  const kept = Object.entries(headers).filter(([name]) => !dropped.includes(name));
  return Object.fromEntries(
    kept.map(([name, value = ""]) => [name, Array.isArray(value) ? value.map(change) : change(value)]),
  );
}

export interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  host: string;
  path: string;
  /** Present for a domain that has secrets. */
  swap: SecretSwap | undefined;
  /** Secrets go out only over verified TLS. */
  isSecure: boolean;
  dial(): Promise<HttpRoute>;
}

/** Passes one request on, and its answer back. */
export async function forward({ request, response, host, path, swap, isSecure, dial }: Exchange): Promise<void> {
  const filling = isSecure ? swap : undefined;
  const headers = rewrite(
    request.headers,
    [...HOP_BY_HOP, ...(swap ? HEADERS_THAT_HIDE_ECHOES : [])],
    (text) => filling?.intoHeader(text) ?? text,
  );
  const filledPath = filling?.intoPath(path) ?? path;

  const { socket, prefix, headers: forProxy } = await dial();
  const hangUp = () => socket.destroy();
  request.socket.once("close", hangUp);
  try {
    if (request.socket.destroyed) return;
    const outgoing = httpRequest({
      method: request.method,
      path: prefix + filledPath,
      headers: { ...headers, ...forProxy, host, connection: "close", ...(swap && { "accept-encoding": "identity" }) },
      createConnection: () => socket,
    });
    request.pipe(outgoing.on("error", () => {}));
    const [answer] = await once(outgoing, "response");
    await (swap ? relayScrubbed(answer, response, swap) : relay(answer, response));
  } finally {
    hangUp();
    request.socket.off("close", hangUp);
    // A site can answer before it has read the body, and some clients read nothing until they have sent it all.
    request.unpipe().resume();
  }
}

function relay(answer: IncomingMessage, response: ServerResponse): Promise<void> {
  response.writeHead(answer.statusCode ?? 502, rewrite(answer.headers, [...HOP_BY_HOP, "transfer-encoding"]));
  return pipeline(answer, response);
}

function relayScrubbed(answer: IncomingMessage, response: ServerResponse, swap: SecretSwap): Promise<void> {
  const encoding = answer.headers["content-encoding"] ?? "identity";
  const decoder = DECODERS[encoding]?.();
  if (!decoder && encoding !== "identity")
    throw new Error("its answer is in an encoding that cannot be checked for secrets");

  const changedByScrubbing = [
    "transfer-encoding",
    "content-encoding",
    ...(response.req.method === "HEAD" ? [] : ["content-length"]),
  ];
  const echoedAsNames = Object.keys(answer.headers).filter((name) => swap.isIn(name));
  const headers = rewrite(answer.headers, [...HOP_BY_HOP, ...changedByScrubbing, ...echoedAsNames], (text) =>
    swap.scrub(text),
  );
  response.writeHead(answer.statusCode ?? 502, headers).flushHeaders();
  return pipeline([answer, ...(decoder ? [decoder] : []), swap.scrubber(), response]);
}
