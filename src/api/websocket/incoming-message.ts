import type { Duplex } from "node:stream";
import type { WebSocket } from "ws";
import type { MemoryBudget, Reservation } from "../../access/memory-budget.js";

/** Less than this may be no message at all, but the pongs of an idle connection. */
const UNWATCHED_BYTES = 128 << 10;
const TRY_AGAIN_LATER = 1013;

/** Holds a large message that is still arriving to the rules of a request body: it needs room, and must not stall. */
export function watchIncomingMessages(
  connection: Duplex,
  socket: WebSocket,
  { memory, clientTimeoutMs }: { memory: MemoryBudget; clientTimeoutMs: number },
): void {
  let bytes = 0;
  let watch: { reservation: Reservation; stalled: NodeJS.Timeout } | undefined;
  const reset = () => {
    clearTimeout(watch?.stalled);
    watch?.reservation.release();
    [bytes, watch] = [0, undefined];
  };
  socket.prependListener("message", reset).on("close", reset);
  socket.on("pong", () => watch || reset());

  connection.prependListener("data", (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= UNWATCHED_BYTES) return;
    watch ??= { reservation: memory.reserve(), stalled: setTimeout(() => socket.terminate(), clientTimeoutMs) };
    watch.stalled.refresh();
    if (watch.reservation.tryAdd(bytes - watch.reservation.bytes)) return;
    socket.close(TRY_AGAIN_LATER, "The server is short of memory (request_memory).");
    socket.terminate();
  });
}
