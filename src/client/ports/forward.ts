import { Worker } from "node:worker_threads";
import type { PortState } from "../../protocol/service.js";
import { packagePath } from "../../util/package-path.js";
import { relayedError } from "../error.js";
import type { Transport } from "../transport.js";
import { type Failure, type ForwardEvent, type ForwardRequest, LOOPBACK, type ThreadData } from "./messages.js";

export interface ForwardedPort extends AsyncDisposable {
  host: string;
  port: number;
  close(): Promise<void>;
}

export interface ForwardOptions {
  /** A free one if absent. */
  localPort?: number | undefined;
  /** Is told why a connection could not be passed on. Without it, the first such failure becomes a warning. */
  onError?: ((error: unknown) => void) | undefined;
}

const toError = (failure: Failure) => relayedError(failure, failure.status);

/**
 * The forwarded ports of one yard. A thread of their own carries them, so they work while the caller's thread is in
 * `execSync`, and its HTTP mocks do not see them. Listening keeps no process alive.
 */
export class Forwarder {
  private thread: Worker | undefined;
  private nextId = 0;
  private readonly waiting = new Map<number, (answer: ForwardEvent) => void>();
  private readonly errorListeners = new Map<number, ForwardOptions["onError"]>();

  constructor(private readonly transport: Transport) {}

  async open(path: string, { localPort = 0, onError }: ForwardOptions): Promise<[ForwardedPort, PortState]> {
    this.transport.assertOpen();
    const id = this.nextId++;
    const answer = await this.ask({ type: "open", id, path, localPort });
    if (answer.type !== "opened")
      throw answer.type === "closed" ? this.transport.explain("its thread ended") : toError(answer.failure);
    this.errorListeners.set(id, onError);
    const close = async () => {
      if (this.errorListeners.delete(id)) await this.ask({ type: "close", id });
    };
    return [{ host: LOOPBACK, port: answer.port, close, [Symbol.asyncDispose]: close }, answer.target];
  }

  async close(): Promise<void> {
    await this.thread?.terminate();
  }

  private ask(request: ForwardRequest): Promise<ForwardEvent> {
    this.thread ??= this.startThread();
    this.thread.ref();
    this.thread.postMessage(request);
    return new Promise((resolve) => this.waiting.set(request.id, resolve));
  }

  private startThread(): Worker {
    const workerData: ThreadData = { baseUrl: this.transport.baseUrl, apiKey: this.transport.apiKey };
    const env = { ...process.env, NODE_OPTIONS: "" };
    return new Worker(packagePath("dist/cjs/forward-thread.js"), { workerData, env, execArgv: [] })
      .on("message", ({ id, ...event }: ForwardEvent & { id: number }) => this.onEvent(id, event))
      .on("error", (error) => {
        for (const onError of this.errorListeners.values()) onError?.(error);
      })
      .on("exit", () => {
        this.thread = undefined;
        this.errorListeners.clear();
        for (const id of this.waiting.keys()) this.onEvent(id, { type: "closed" });
      });
  }

  private onEvent(id: number, event: ForwardEvent): void {
    if (event.type === "connection_failed") {
      this.errorListeners.get(id)?.(toError(event.failure));
      return;
    }
    this.waiting.get(id)?.(event);
    this.waiting.delete(id);
    if (this.waiting.size === 0) this.thread?.unref();
  }
}
