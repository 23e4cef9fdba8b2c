import type { ServerResponse } from "node:http";

const KEEP_ALIVE_MS = 15_000;

/** Sends `filler` at intervals until the answer ends, so that clients and proxies do not give up on a quiet one. */
export function keepAlive(response: ServerResponse, filler: string | Buffer, everyMs = KEEP_ALIVE_MS): void {
  if (response.destroyed) return;
  const timer = setInterval(() => response.writableEnded || response.write(filler), everyMs);
  response.on("close", () => clearInterval(timer));
}
