import type { StreamName } from "../channel/messages.js";
import type { TerminalSize } from "../channel/processes.js";
import type { ErrorBody } from "./error-body.js";
import type { AttachControl, AttachNotice, ContainerProcess } from "./processes.js";

/** The client's end of a process's WebSocket. The library and the console share it, so it needs neither Node nor a page. */

export const ATTACH_PROTOCOL = "shellyard.v1";
export const KEY_PROTOCOL_PREFIX = "shellyard.key.";

/** The command for a person's shell, in any image. */
export const INTERACTIVE_SHELL = "if command -v bash >/dev/null; then exec bash; else exec sh; fi";

/** How much input may be on its way. The server then never has to stop reading, and always sees the controls. */
const INPUT_WINDOW_BYTES = 1 << 18;
const FIRST_RETRY_MS = 250;
const MAX_RETRY_MS = 2000;
const MAX_REFUSED_SOCKETS = 5;
const REFUSED = "The WebSocket was refused. Have the proxy pass 'Upgrade: websocket'.";

/** These say that the server or the way to the sandbox failed, and not the process. */
const PASSING_ERRORS = ["server_stopping", "engine_unavailable", "database_unavailable"];

/** What browsers' WebSockets and those of the package `ws` have in common. */
export interface Socket {
  binaryType: string;
  send(data: string | Uint8Array<ArrayBuffer>): void;
  close(code?: number): void;
  addEventListener(type: "open" | "close" | "error", listener: () => void): void;
  addEventListener(type: "message", listener: (event: { data: unknown }) => void): void;
}

export interface AttachmentHooks {
  /** Opens a socket to the process, with this query and `ATTACH_PROTOCOL`. */
  open(query: URLSearchParams): Socket;
  /** The process is slowed down to the pace at which these resolve. */
  onOutput(stream: StreamName, bytes: Uint8Array, offset: number): Promise<unknown>;
  onDropped(bytes: number): void;
  onConnection?(isUp: boolean): void;
  /** Asks for the process in plain HTTP, since a socket does not tell why it failed. Its errors have a `status`. */
  retrieve(): Promise<unknown>;
  toError(error: Pick<ErrorBody, "message" | "code">): unknown;
}

/** Stays attached to a process, through lost connections and restarts of the server, until the process has ended. */
export class Attachment {
  /** Resolves after the last output, or with nothing after `detach`. */
  readonly ended: Promise<ContainerProcess | undefined>;
  private socket: Socket | undefined;
  private isOpen = false;
  private isDetached = false;
  private received: number;
  private stream: StreamName = "stdout";
  private delivered: Promise<unknown> = Promise.resolve();
  private readonly writer = Math.random().toString(36).slice(2);
  /** The input that the process has not confirmed, from the offset `written` on. */
  private readonly pending: { bytes: Uint8Array<ArrayBuffer>; onWritten(): void }[] = [];
  private written = 0;
  private sentCount = 0;
  private sentBytes = 0;
  private closing: "wanted" | "sent" | undefined;
  private outage: { since: number; tries: number; refusals: number } | undefined;
  private size: TerminalSize | undefined;

  constructor(
    private readonly hooks: AttachmentHooks,
    { after = 0, retryForMs = Infinity } = {},
  ) {
    this.received = after;
    this.ended = this.stayAttached(retryForMs).finally(() => this.detach());
  }

  /** Whether a writer should wait for its last write before it makes another. */
  get isBackedUp(): boolean {
    return this.sentCount < this.pending.length;
  }

  /** Resolves when the process has been given the bytes, or no longer can be. */
  write(bytes: Uint8Array<ArrayBuffer>): Promise<void> {
    return new Promise((resolve) => {
      if (this.isDetached || bytes.length === 0) return resolve();
      for (let end = INPUT_WINDOW_BYTES; end - INPUT_WINDOW_BYTES < bytes.length; end += INPUT_WINDOW_BYTES) {
        const onWritten = end >= bytes.length ? resolve : () => {};
        this.pending.push({ bytes: bytes.subarray(end - INPUT_WINDOW_BYTES, end), onWritten });
      }
      this.sendInput();
    });
  }

  closeInput(): void {
    this.closing ??= "wanted";
    this.sendInput();
  }

  resize(size: TerminalSize): void {
    this.size = size;
    this.control({ type: "resize", ...size });
  }

  /** Leaves the process running. */
  detach(): void {
    this.isDetached = true;
    this.isOpen = false;
    this.socket?.close(1000);
    for (const { onWritten } of this.pending.splice(0)) onWritten();
  }

  private async stayAttached(retryForMs: number): Promise<ContainerProcess | undefined> {
    while (!this.isDetached) {
      const last = await this.connect();
      await this.delivered;
      if (last?.type === "ended") return last.process;
      if (last?.type === "error" && !PASSING_ERRORS.includes(last.error.code ?? ""))
        throw this.hooks.toError(last.error);
      if (!this.isDetached) await this.prepareRetry(retryForMs);
    }
    return undefined;
  }

  /** Pauses before the next try, or throws why there is no use in one. */
  private async prepareRetry(retryForMs: number): Promise<void> {
    if (!this.outage) this.hooks.onConnection?.(false);
    this.outage ??= { since: Date.now(), tries: 0, refusals: 0 };
    const { outage } = this;
    try {
      await this.hooks.retrieve();
      outage.refusals++;
    } catch (error) {
      const { status } = error as { status?: number };
      const mayPass = !status || status >= 429;
      if (!mayPass || Date.now() - outage.since > retryForMs) throw error;
    }
    if (outage.refusals > MAX_REFUSED_SOCKETS)
      throw this.hooks.toError({ message: REFUSED, code: "connection_failed" });
    await new Promise((resolve) => setTimeout(resolve, Math.min(FIRST_RETRY_MS * 2 ** outage.tries++, MAX_RETRY_MS)));
  }

  /** Resolves when the socket has closed, with the last notice that it carried. */
  private connect(): Promise<AttachNotice | undefined> {
    const query = new URLSearchParams({ after: `${this.received}`, writer: this.writer, sent: `${this.written}` });
    const socket = this.hooks.open(query);
    this.socket = socket;
    socket.binaryType = "arraybuffer";
    return new Promise((resolve) => {
      let last: AttachNotice | undefined;
      socket.addEventListener("open", () => this.resume());
      socket.addEventListener("message", ({ data }) => {
        if (this.isDetached) return;
        if (typeof data !== "string") return this.deliver(new Uint8Array(data as ArrayBuffer));
        last = JSON.parse(data) as AttachNotice;
        this.onNotice(last);
      });
      socket.addEventListener("error", () => {});
      socket.addEventListener("close", () => {
        this.isOpen = false;
        resolve(last);
      });
    });
  }

  private resume(): void {
    this.isOpen = true;
    this.sentCount = 0;
    this.sentBytes = 0;
    this.closing &&= "wanted";
    this.outage = undefined;
    this.hooks.onConnection?.(true);
    if (this.size) this.resize(this.size);
    this.sendInput();
  }

  private onNotice(notice: AttachNotice): void {
    if (notice.type === "output") {
      const dropped = notice.offset - this.received;
      if (dropped > 0) this.inOrder(() => this.hooks.onDropped(dropped));
      this.received = notice.offset;
      this.stream = notice.stream;
    }
    if (notice.type !== "written") return;
    for (let first = this.pending[0]; first && this.written < notice.offset; first = this.pending[0]) {
      this.pending.shift();
      this.written += first.bytes.length;
      this.sentBytes -= first.bytes.length;
      this.sentCount--;
      first.onWritten();
    }
    this.sendInput();
  }

  private deliver(bytes: Uint8Array<ArrayBuffer>): void {
    const { stream, received: start } = this;
    this.received += bytes.length;
    this.inOrder(async () => {
      await this.hooks.onOutput(stream, bytes, start);
      this.control({ type: "consumed", offset: start + bytes.length });
    });
  }

  /** A hook that fails closes the socket, and its error then ends the attachment. */
  private inOrder(work: () => unknown): void {
    this.delivered = this.delivered.then(work);
    this.delivered.catch(() => this.socket?.close(1000));
  }

  private sendInput(): void {
    if (!this.isOpen) return;
    for (let next = this.pending[this.sentCount]; next; next = this.pending[this.sentCount]) {
      if (this.sentBytes >= INPUT_WINDOW_BYTES) return;
      this.socket?.send(next.bytes);
      this.sentBytes += next.bytes.length;
      this.sentCount++;
    }
    if (this.closing !== "wanted") return;
    this.closing = "sent";
    this.control({ type: "close" });
  }

  private control(control: AttachControl): void {
    if (this.isOpen) this.socket?.send(JSON.stringify(control));
  }
}
