import { type ClientHttp2Session, type ClientHttp2Stream, connect } from "node:http2";
import { type Duplex, Readable } from "node:stream";
import { HTTP2_CONNECTION_WINDOW, HTTP2_SETTINGS } from "../channel/messages.js";
import { ChannelLost, ChannelTimeout, SupervisorError } from "./channel-errors.js";
import { performHandshake } from "./handshake.js";
import { bytesOnly, statusOf, toBody } from "./http2-streams.js";
import { readJson, supervisorFailure } from "./replies.js";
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
  private awaited = 0;
  private heartbeat: NodeJS.Timeout | undefined;

  static async open(ways: Connection, sandboxId: string): Promise<Channel> {
    const connection = await performHandshake(ways, sandboxId);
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
      body.pipe(stream);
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

  /**
   * Sends JSON, and passes on the answer as it comes. Every command uses this, so it avoids the cost of a stream and a
   * signal. It fails if `onData` throws, or after `replyTimeoutMs`.
   */
  exchange(
    request: ChannelRequest & { body: object },
    replyTimeoutMs: number,
    onData: (chunk: Buffer) => void,
  ): Promise<void> {
    return new Promise((resolve, reject) => {
      const stream = this.begin(request).end(JSON.stringify(request.body));
      const fail = (error: unknown) => {
        reject(error);
        stream.destroy();
      };
      const timer = setTimeout(() => fail(new ChannelTimeout()), replyTimeoutMs);
      let status: number | undefined;
      stream.on("response", (headers) => {
        status = headers[":status"];
        if (status !== 200) return void failureIn(stream).then(fail, fail);
        stream.on("end", resolve).on("data", (chunk: Buffer) => {
          try {
            onData(chunk);
          } catch (error) {
            fail(error);
          }
        });
      });
      stream.on("close", () => {
        clearTimeout(timer);
        if (!status || (status === 200 && !stream.readableEnded)) reject(new ChannelLost("the reply was cut off"));
      });
    });
  }

  /** Opens a stream that carries bytes both ways. Resolves with nothing if the supervisor declines. */
  async tunnel(path: string): Promise<Duplex | undefined> {
    if (!this.isOpen) throw new ChannelLost("the channel is closed");
    const stream = this.session.request({ ":method": "POST", ":path": path });
    this.track(stream, true);
    if ((await statusOf(stream)) === 200) return bytesOnly(stream);
    stream.destroy();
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
    if (!this.isOpen) throw new ChannelLost("the channel is closed");
    const stream = this.session.request(
      { ":method": method, ":path": `${path}?${new URLSearchParams(query)}` },
      { endStream: body === undefined, ...(signal && { signal }) },
    );
    this.track(stream, isLongLived);
    return stream;
  }

  private track(stream: ClientHttp2Stream, isLongLived = false): void {
    this.streams.add(stream);
    stream.on("error", () => {}).on("close", () => this.streams.delete(stream));
    if (isLongLived) return;
    this.awaited++;
    stream.on("close", () => this.awaited--);
    this.heartbeat ??= this.startHeartbeat();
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

async function failureIn(stream: ClientHttp2Stream): Promise<SupervisorError> {
  const { code, message } = await readJson(toBody(stream), supervisorFailure).finally(() => stream.destroy());
  return new SupervisorError(code, message);
}
