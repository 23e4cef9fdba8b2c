import type { Duplex } from "node:stream";
import { onAbort } from "../protocol/signals.js";
import type { Channel } from "./channel.js";

/** More wait their turn in the sandbox, so one that opens connections without end costs the server a bounded amount. */
const MOST_OPEN = 128;

/** Takes the connections that a sandbox makes to its proxy port, until the channel is lost or the signal fires. */
export async function acceptConnections(
  channel: Channel,
  onConnection: (socket: Duplex) => void,
  signal: AbortSignal,
): Promise<void> {
  const open = new Set<Duplex>();
  let onRoom = () => {};
  const closeAll = () => {
    for (const socket of open) socket.destroy();
  };
  const unlink = onAbort(signal, closeAll);
  try {
    const announcements = await channel.request({ method: "GET", path: "/connections", signal, isStanding: true });
    for await (const bytes of announcements as AsyncIterable<Buffer>) {
      for (let left = bytes.length; left > 0 && !signal.aborted; left--) {
        if (open.size >= MOST_OPEN) {
          await new Promise<void>((resolve) => {
            onRoom = resolve;
          });
        }
        const socket = await channel.tunnel("/connection");
        if (!socket) continue;
        open.add(socket);
        socket.on("close", () => {
          open.delete(socket);
          onRoom();
        });
        onConnection(socket);
      }
    }
  } finally {
    unlink();
    closeAll();
  }
}
