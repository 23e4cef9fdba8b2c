import type { ClientHttp2Stream } from "node:http2";
import { encodeFrame, FrameKind } from "../channel/frames.js";
import type { StreamedCommand } from "../channel/messages.js";
import { ChannelLost, ChannelTimeout } from "./channel-errors.js";
import { failureIn } from "./http2-streams.js";

const MAX_IDLE_STREAMS = 4;

/** Is given each piece of a command's answer, and returns whether the answer is whole. */
export type AnswerReader = (chunk: Buffer) => boolean;

interface Exchange {
  onData(chunk: Buffer): void;
  onFailure(error: unknown): void;
}

/** The supervisor is of a release that has no command streams. */
class NoSuchRoute extends Error {}

/**
 * Sends commands on streams that stay open, each to one command at a time, as HTTP's keep-alive does with connections.
 * Every command passes here, so it uses callbacks, which cost less than Node's streams and signals.
 */
export class CommandStreams {
  private readonly idle = new Set<ClientHttp2Stream>();
  private readonly busy = new Map<ClientHttp2Stream, Exchange>();
  private areSupported = true;

  constructor(private readonly open: (method: "PUT" | "POST", path: string) => ClientHttp2Stream) {}

  /** Resolves when the answer is whole. Fails if `read` throws, or after `timeoutMs`. */
  async send(command: StreamedCommand, timeoutMs: number, read: AnswerReader): Promise<void> {
    if (!this.areSupported) {
      const stream = this.listenTo(this.open("PUT", `/command?${new URLSearchParams({ id: command.id })}`));
      return this.awaitAnswer(stream.end(JSON.stringify(command.request)), timeoutMs, read);
    }
    const [stream = this.listenTo(this.open("POST", "/commands"))] = this.idle;
    this.idle.delete(stream);
    stream.write(encodeFrame(FrameKind.opening, JSON.stringify(command)));
    try {
      await this.awaitAnswer(stream, timeoutMs, read);
    } catch (error) {
      if (!(error instanceof NoSuchRoute)) throw error;
      this.areSupported = false;
      return this.send(command, timeoutMs, read);
    }
    if (this.idle.size < MAX_IDLE_STREAMS && !stream.destroyed) this.idle.add(stream);
    else stream.end();
  }

  private listenTo(stream: ClientHttp2Stream): ClientHttp2Stream {
    const fail = (error: unknown) => this.busy.get(stream)?.onFailure(error);
    const onClose = () => {
      this.idle.delete(stream);
      fail(new ChannelLost("the reply was cut off"));
    };
    return stream.on("close", onClose).on("response", (headers) => {
      if (headers[":status"] === 200) {
        // Nothing may come on an idle stream.
        stream.on("data", (chunk: Buffer) =>
          (this.busy.get(stream) ?? { onData: () => stream.destroy() }).onData(chunk),
        );
        stream.on("end", onClose);
        return;
      }
      stream.off("close", onClose);
      if (stream.sentHeaders[":method"] === "POST") fail(new NoSuchRoute());
      else failureIn(stream).then(fail, fail);
    });
  }

  private awaitAnswer(stream: ClientHttp2Stream, timeoutMs: number, read: AnswerReader): Promise<void> {
    return new Promise((resolve, reject) => {
      const finish = () => {
        clearTimeout(timer);
        this.busy.delete(stream);
      };
      const onFailure = (error: unknown) => {
        finish();
        stream.destroy();
        reject(error);
      };
      const onData = (chunk: Buffer) => {
        try {
          if (!read(chunk)) return;
          finish();
          resolve();
        } catch (error) {
          onFailure(error);
        }
      };
      const timer = setTimeout(() => onFailure(new ChannelTimeout()), timeoutMs);
      this.busy.set(stream, { onData, onFailure });
    });
  }
}
