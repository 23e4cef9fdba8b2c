import type { Duplex } from "node:stream";
import { onAbort } from "../util/signals.js";
import type { Channel } from "./channel.js";

/** Further connections wait in the sandbox, so that one sandbox costs the server a bounded amount. */
const MAX_OPEN = 256;

/** For a link, `label` is the index of the port that the connection is for. */
export type ConnectionListener = (socket: Duplex, label: number) => void;

const PATHS = { proxy: "/connection", links: "/link-connection" };
export type Destination = keyof typeof PATHS;

/** Takes the connections that a sandbox makes to its proxy port or its links, until the channel is lost or the signal fires. */
export async function acceptConnections(
  channel: Channel,
  destination: Destination,
  onConnection: ConnectionListener,
  signal: AbortSignal,
): Promise<void> {
  const open = new Set<Duplex>();
  let onRoom = () => {};
  const closeAll = () => {
    for (const socket of open) socket.destroy();
  };
  const unlink = onAbort(signal, closeAll);
  try {
    const announcements = await channel.request({
      method: "GET",
      path: `${PATHS[destination]}s`,
      signal,
      isLongLived: true,
    });
    for await (const bytes of announcements as AsyncIterable<Buffer>) {
      for (const label of bytes) {
        if (signal.aborted) break;
        if (open.size >= MAX_OPEN) {
          await new Promise<void>((resolve) => {
            onRoom = resolve;
          });
        }
        const socket = await channel.tunnel(`${PATHS[destination]}?label=${label}`);
        if (!socket) continue;
        open.add(socket);
        socket.on("close", () => {
          open.delete(socket);
          onRoom();
        });
        onConnection(socket, label);
      }
    }
  } finally {
    unlink();
    closeAll();
  }
}
