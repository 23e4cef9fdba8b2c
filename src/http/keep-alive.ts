import type { ServerResponse } from "node:http";

const KEEP_ALIVE_MS = 15_000;

/** Sends `filler` at intervals until the answer ends, so that clients and proxies do not give up on a quiet one. */
export function keepAlive(response: ServerResponse, filler: string): void {
  if (response.destroyed) return;
  const timer = setInterval(() => response.writableEnded || response.write(filler), KEEP_ALIVE_MS);
  response.on("close", () => clearInterval(timer));
}
