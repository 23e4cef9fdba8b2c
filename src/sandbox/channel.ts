import { type ClientHttp2Session, type ClientHttp2Stream, type ClientSessionRequestOptions, connect } from "node:http2";
import { type Duplex, Readable } from "node:stream";
import { HTTP2_CONNECTION_WINDOW, HTTP2_SETTINGS, type StreamedCommand } from "../channel/messages.js";
import { pipeInBatches } from "../util/streams.js";
import { ChannelLost } from "./channel-errors.js";
import { type AnswerReader, CommandStreams } from "./command-streams.js";
import { performHandshake } from "./handshake.js";
import { bytesOnly, failureIn, statusOf, toBody } from "./http2-streams.js";
import type { Connection } from "./runtime.js";

const HEARTBEAT_MS = 1000;
const MAX_MISSED_PINGS = 20;

export interface ChannelRequest {
  method: "GET" | "PUT" | "POST" | "DELETE";
  path: string;
  query?: Record<string, string>;
  body?: Readable | object;
  signal?: AbortSignal | undefined;
  /** For a request that stays open with nobody waiting on it, which is no reason to keep pinging. */
  isLongLived?: boolean;
}

/** One HTTP/2 connection to a supervisor. */
export class Channel {
  private readonly streams = new Set<ClientHttp2Stream>();
  private readonly commands = new CommandStreams((method, path) => this.openStream(method, path));
  private awaited = 0;
  private heartbeat: NodeJS.Timeout | undefined;

  static async open(transports: Connection, sandboxId: string): Promise<Channel> {
    const connection = await performHandshake(transports, sandboxId);
    const session = connect("http://sandbox", {
      createConnection: () => connection,
      settings: { ...HTTP2_SETTINGS, enablePush: false },
      maxSessionMemory: 128,
    });
    return new Channel(session, connection);
  }

  private constructor(
    private readonly session: ClientHttp2Session,
    private readonly connection: Duplex,
  ) {
    session.once("connect", () => session.destroyed || session.setLocalWindowSize(HTTP2_CONNECTION_WINDOW));
    for (const event of ["error", "goaway", "close"]) session.on(event, () => this.close());
    connection.on("close", () => this.close());
  }

  get isOpen(): boolean {
    return !this.session.destroyed && !this.session.closed;
  }

  /** Resolves with the body of a successful answer. If the channel is lost meanwhile, that body fails. */
  async request(request: ChannelRequest): Promise<Readable> {
    const { body, signal } = request;
    const stream = this.begin(request);
    let bodyError: Error | undefined;
    if (body instanceof Readable) {
      pipeInBatches(body, stream);
      body.on("error", (error) => {
        bodyError = error;
        stream.destroy(error);
      });
    } else if (body) stream.end(JSON.stringify(body));

    const status = await statusOf(stream);
    if (status === 200) return toBody(stream);
    signal?.throwIfAborted();
    if (status === undefined) throw bodyError ?? new ChannelLost("the channel closed before the sandbox answered");
    throw await failureIn(stream);
  }

  async sendCommand(command: StreamedCommand, replyTimeoutMs: number, read: AnswerReader): Promise<void> {
    const stopPinging = this.keepPinging();
    try {
      await this.commands.send(command, replyTimeoutMs, read);
    } finally {
      stopPinging();
    }
  }

  /** Opens a stream that carries bytes both ways. Resolves with nothing if the supervisor declines. */
  async tunnel(path: string): Promise<Duplex | undefined> {
    const stream = this.openStream("POST", path);
    const status = await statusOf(stream).finally(this.keepPinging());
    if (status === 200) return bytesOnly(stream);
    stream.destroy();
    if (status === undefined) throw new ChannelLost("the channel closed before the sandbox answered");
    return undefined;
  }

  close(): void {
    clearInterval(this.heartbeat);
    // Fail the streams first. Node would otherwise end them as if they were complete.
    for (const stream of this.streams) stream.destroy(new ChannelLost("the channel closed"));
    this.session.destroy();
    this.connection.destroy();
  }

  private begin({ method, path, query, body, signal, isLongLived }: ChannelRequest): ClientHttp2Stream {
    const options = { endStream: body === undefined, ...(signal && { signal }) };
    const stream = this.openStream(method, `${path}?${new URLSearchParams(query)}`, options);
    return isLongLived ? stream : stream.on("close", this.keepPinging());
  }

  private openStream(method: string, path: string, options?: ClientSessionRequestOptions): ClientHttp2Stream {
    if (!this.isOpen) throw new ChannelLost("the channel is closed");
    const stream = this.session.request({ ":method": method, ":path": path }, options);
    this.streams.add(stream);
    return stream.on("error", () => {}).on("close", () => this.streams.delete(stream));
  }

  /** Returns the function to call when the wait for the supervisor is over. */
  private keepPinging(): () => void {
    this.awaited++;
    this.heartbeat ??= this.startHeartbeat();
    return () => this.awaited--;
  }

  /** Stdio stays open around a frozen supervisor, so it is pinged while any request waits on it. */
  private startHeartbeat(): NodeJS.Timeout {
    let missedPings = 0;
    return setInterval(() => {
      if (this.awaited === 0 || !this.isOpen) {
        clearInterval(this.heartbeat);
        this.heartbeat = undefined;
      } else if (++missedPings > MAX_MISSED_PINGS) this.close();
      else if (missedPings === 1) {
        this.session.ping((error) => {
          if (!error) missedPings = 0;
        });
      }
    }, HEARTBEAT_MS).unref();
  }
}
