import type { ServerContext } from "@modelcontextprotocol/server";
import { errors, toApiError } from "../protocol/errors.js";
import { forwardAbort, onAbort } from "../util/signals.js";
import type { Connection } from "./connection.js";

/** Well inside the minute after which clients give up on a silent call. */
const PROGRESS_EVERY_MS = 10_000;

const asText = (text: string) => [{ type: "text" as const, text }];

/** Older clients read only the text. */
export const structured = <Value extends object>(value: Value) => ({
  content: asText(JSON.stringify(value)),
  structuredContent: value,
});

/** Does one tool call's work. A failure is a tool error, which the client's model reads and can act on. */
export async function answer<Result>(
  { deps, signal }: Connection,
  { mcpReq }: ServerContext,
  work: (signal: AbortSignal) => Promise<Result>,
) {
  const call = new AbortController();
  const cleanUps = [
    forwardAbort(signal, call),
    onAbort(mcpReq.signal, () => call.abort(errors.cancelled())),
    reportProgress(mcpReq),
  ];
  try {
    return await work(call.signal);
  } catch (thrown) {
    const error = toApiError(thrown);
    if (error.status >= 500) deps.log.error({ err: error.cause }, error.message);
    return { content: asText(error.message), isError: true as const };
  } finally {
    for (const cleanUp of cleanUps) cleanUp();
  }
}

function reportProgress({ _meta, notify }: ServerContext["mcpReq"]): () => void {
  const progressToken = _meta?.progressToken;
  if (progressToken === undefined) return () => {};
  let progress = 0;
  const timer = setInterval(() => {
    notify({ method: "notifications/progress", params: { progressToken, progress: ++progress } }).catch(() => {});
  }, PROGRESS_EVERY_MS);
  return () => clearInterval(timer);
}
