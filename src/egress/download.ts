import { formatSize } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import { messageOf } from "../util/errors.js";

const MAX_REDIRECTS = 5;
const MAX_BYTES = 50 << 20;
const TIME_LIMIT_MS = 120_000;

/** Fetches a URL of a request. Each redirect is a new connection, and so is checked afresh. */
export async function download(send: typeof fetch, url: string, what = "A 'file_url'"): Promise<Buffer> {
  try {
    return await follow(send, new URL(url));
  } catch (error) {
    throw errors.invalid("input", `${what} could not be fetched: ${messageOf(error)}`);
  }
}

async function follow(send: typeof fetch, first: URL): Promise<Buffer> {
  const signal = AbortSignal.timeout(TIME_LIMIT_MS);
  for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    if (!["http:", "https:"].includes(url.protocol)) throw new Error("only http and https URLs are supported.");
    const reply = await send(url, { signal });
    if (reply.ok) return readBounded(reply);
    await reply.body?.cancel();
    const location = reply.headers.get("location");
    if (!location || reply.status >= 400) throw new Error(`${url.host} answered ${reply.status}.`);
    url = new URL(location, url);
  }
  throw new Error(`it was redirected more than ${MAX_REDIRECTS} times.`);
}

async function readBounded({ body }: Response): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    size += chunk.length;
    if (size > MAX_BYTES) throw new Error(`it is over the limit of ${formatSize(MAX_BYTES)}. Upload it to /v1/files.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
