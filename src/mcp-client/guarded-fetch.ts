import type { FetchLike } from "@modelcontextprotocol/client";

export const MAX_REPLY_BYTES = 16 * 1024 * 1024;

/** The only way from an MCP client to the network. It follows no redirect, and reads no reply past a bound. */
export const guardedFetch =
  (outboundFetch: FetchLike, onOverflow: () => void): FetchLike =>
  async (url, init) => {
    const response = await outboundFetch(url, { ...init, redirect: "manual" });
    const { status, body } = response;
    // The SDK would itself follow one that stays on the origin, and so reach a URL that is not listed.
    const headers = new Headers(response.headers);
    headers.delete("location");

    let bytes = 0;
    const bound = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        bytes += chunk.length;
        if (bytes <= MAX_REPLY_BYTES) return stream.enqueue(chunk);
        onOverflow();
        stream.error(new Error("The reply is too large"));
      },
    });
    return new Response([204, 205, 304].includes(status) ? null : body?.pipeThrough(bound), { status, headers });
  };
