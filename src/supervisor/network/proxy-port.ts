import type { Duplex, Readable } from "node:stream";
import { PROXY_PORT, type SupervisorConfig } from "../../channel/messages.js";
import { WaitingConnections } from "./waiting-connections.js";

/** The sandbox's one way out: a port on its loopback, whose connections the server takes over. It decides nothing. */
export class ProxyPort {
  readonly connections = new WaitingConnections();

  constructor(config: SupervisorConfig) {
    if (config.toolsDir) this.connections.listen(PROXY_PORT, "127.0.0.1");
  }

  /** Joins the connection that has waited longest to a stream of the channel. */
  handOver(stream: Duplex): Readable {
    const socket = this.connections.take();
    stream.pipe(socket);
    stream.on("close", () => socket.destroySoon());
    return socket;
  }
}
