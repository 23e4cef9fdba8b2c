import { createServer, type Socket } from "node:net";
import { type Duplex, Readable } from "node:stream";
import { PROXY_PORT, type SupervisorConfig } from "../../channel/messages.js";
import { errnoError } from "../errors.js";

/** Time for a server to come back, or to get to a connection that is behind many others. */
const MAX_WAIT_MS = 60_000;

/**
 * The sandbox's one way out: a port on its loopback, whose connections the server takes over the channel. It decides
 * nothing. Only the server can open a stream, so it is sent one byte for each connection that waits.
 */
export class ProxyPort {
  private readonly waiting = new Map<Socket, NodeJS.Timeout>();
  private announcements: Readable | undefined;

  constructor(config: SupervisorConfig) {
    if (!config.toolsDir) return;
    createServer({ pauseOnConnect: true, allowHalfOpen: true, noDelay: true }, (socket) => this.hold(socket))
      .on("error", () => {})
      .listen(PROXY_PORT, "127.0.0.1");
  }

  announce(): Readable {
    this.announcements?.push(null);
    this.announcements = new Readable({ read() {} });
    this.announcements.push(Buffer.alloc(this.waiting.size));
    return this.announcements;
  }

  /** Joins the connection that has waited longest to a stream of the channel. */
  handOver(stream: Duplex): Readable {
    const [socket] = this.waiting.keys();
    if (!socket) throw errnoError("ENOTCONN", "No connection is waiting");
    this.release(socket);
    stream.pipe(socket);
    stream.on("close", () => socket.destroySoon());
    return socket;
  }

  private hold(socket: Socket): void {
    socket.on("error", () => {});
    const giveUp = () => {
      this.release(socket);
      socket.destroy();
    };
    this.waiting.set(socket, setTimeout(giveUp, MAX_WAIT_MS));
    this.announcements?.push(Buffer.alloc(1));
  }

  private release(socket: Socket): void {
    clearTimeout(this.waiting.get(socket));
    this.waiting.delete(socket);
  }
}
