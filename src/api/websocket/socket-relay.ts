import { on, once } from "node:events";
import { WebSocket } from "ws";
import { isDeclinedByPeer, PeerDeclinedError, type Peers } from "../../peers/peers.js";
import type { Peer } from "../../peers/servers.js";
import { errors } from "../../protocol/errors.js";
import type { EventSink } from "../../protocol/responses/stream-events.js";
import { onAbort } from "../../util/signals.js";

interface RelayedEvent {
  type: string;
  /** Only a request that was refused has it. */
  status?: number;
  error?: { code: string | null };
  response?: { id: string; store: boolean };
}

const LAST_EVENTS = ["response.completed", "response.incomplete", "response.failed"];

/**
 * The WebSocket that relays one lane to the peer that owns its container. It stays open, because that peer remembers
 * the lane's last response.
 */
export class SocketRelay {
  lastUnstoredId: string | undefined;

  static async open(peers: Peers, peer: Peer, clientHeaders: Record<string, string>): Promise<SocketRelay> {
    const connection = await peers.connect(peer);
    const headers = { ...clientHeaders, ...peers.tokenHeader(peer) };
    const socket = new WebSocket("ws://localhost/v1/responses", {
      headers,
      createConnection: () => connection,
      maxPayload: 0,
    });
    await once(
      socket.on("error", () => {}),
      "open",
    ).catch(() => Promise.reject(new PeerDeclinedError()));
    return new SocketRelay(peer, socket);
  }

  private constructor(
    readonly peer: Peer,
    private readonly socket: WebSocket,
  ) {}

  get isOpen(): boolean {
    return this.socket.readyState === WebSocket.OPEN;
  }

  async respond(message: unknown, sink: EventSink<object>, signal: AbortSignal): Promise<void> {
    const unlink = onAbort(signal, () => this.close());
    const messages = on(this.socket, "message", { close: ["close"], highWaterMark: 16 });
    this.socket.send(JSON.stringify(message));
    try {
      for await (const [data] of messages) {
        const event: RelayedEvent = JSON.parse(String(data));
        if (event.status && isDeclinedByPeer(event.error?.code)) throw new PeerDeclinedError();
        sink.send(event);
        if (event.response) this.lastUnstoredId = event.response.store ? undefined : event.response.id;
        if (event.status || LAST_EVENTS.includes(event.type)) return;
        await sink.drained();
      }
      throw errors.cutOff();
    } finally {
      unlink();
    }
  }

  close(): void {
    this.socket.terminate();
  }
}
