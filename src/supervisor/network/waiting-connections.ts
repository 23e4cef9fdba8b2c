import { createServer, type Server, type Socket } from "node:net";
import { Readable } from "node:stream";
import { errnoError } from "../errors.js";

/** Time for a server to come back, or to get to a connection that is behind many others. */
const MAX_WAIT_MS = 60_000;

/**
 * Connections to the sandbox's loopback that wait for the server to take them over the channel. Only the server can open a
 * stream, so it is sent one byte for each of them: the label of its port.
 */
export class WaitingConnections {
  private readonly waiting = new Map<Socket, { label: number; timer: NodeJS.Timeout }>();
  private announcements: Readable | undefined;

  listen(port: number, host: string, label = 0): Server {
    return createServer({ pauseOnConnect: true, allowHalfOpen: true, noDelay: true }, (socket) =>
      this.hold(socket, label),
    )
      .on("error", () => {})
      .listen(port, host);
  }

  announce(): Readable {
    this.announcements?.push(null);
    this.announcements = new Readable({ read() {} });
    this.announcements.push(Buffer.from([...this.waiting.values()].map(({ label }) => label)));
    return this.announcements;
  }

  /** Returns the connection with that label which has waited longest. */
  take(label = 0): Socket {
    for (const [socket, entry] of this.waiting) if (entry.label === label) return this.release(socket);
    throw errnoError("ENOTCONN", "No connection is waiting");
  }

  private hold(socket: Socket, label: number): void {
    socket.on("error", () => {});
    this.waiting.set(socket, { label, timer: setTimeout(() => this.release(socket).destroy(), MAX_WAIT_MS) });
    this.announcements?.push(Buffer.of(label));
  }

  private release(socket: Socket): Socket {
    clearTimeout(this.waiting.get(socket)?.timer);
    this.waiting.delete(socket);
    return socket;
  }
}
