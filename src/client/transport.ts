import http, { type ClientRequest, type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { URL, URLSearchParams } from "node:url";
import { TAR_TYPE } from "../protocol/archives.js";
import type { Page } from "../protocol/common.js";
import type { ErrorBody } from "../protocol/error-body.js";
import { codeOf, messageOf } from "../util/errors.js";
import { onAbort } from "../util/signals.js";
import { relayedError, ShellyardError } from "./error.js";

export interface Abortable {
  signal?: AbortSignal | undefined;
}

/** Returns the base URL with exactly one `/v1` at its end, or nothing if the text is not an HTTP URL. */
export function toBaseUrl(text: string): string | undefined {
  if (!/^https?:\/\//.test(text) || !URL.canParse(text)) return undefined;
  const { origin, pathname } = new URL(text);
  return `${origin}${pathname.replace(/(\/v1)?\/*$/, "")}/v1`;
}

/** HTTP to one server. `fetch` would not do: it has no upgrades, and gives up on a silent command. */
export class Transport {
  private readonly protocol: typeof http | typeof https;
  private readonly agent: http.Agent;
  private readonly closeListeners = new Set<() => void>();
  private isClosed = false;
  private isCurrent = false;

  constructor(
    readonly baseUrl: string,
    readonly apiKey: string,
  ) {
    this.protocol = baseUrl.startsWith("https:") ? https : http;
    // The timeout retires idle connections before a proxy does. It does nothing to one that is in use.
    this.agent = new this.protocol.Agent({ keepAlive: true, noDelay: true, timeout: 4000 });
  }

  assertOpen(): void {
    if (this.isClosed) throw new ShellyardError("This Shellyard is closed. Make a new one.", "closed");
  }

  /** A request whose body is still to be written. */
  open(method: string, path: string, headers: OutgoingHttpHeaders, { signal }: Abortable = {}): ClientRequest {
    signal?.throwIfAborted();
    this.assertOpen();
    const request = this.protocol.request(this.baseUrl + path, {
      method,
      agent: this.agent,
      headers: { authorization: `Bearer ${this.apiKey}`, ...headers },
    });
    const unlink = signal && onAbort(signal, () => request.destroy());
    return request.on("error", () => {}).on("close", () => unlink?.());
  }

  /** Resolves with the response if it is a success, and otherwise throws the server's error. */
  async answerTo(request: ClientRequest, options: Abortable = {}): Promise<IncomingMessage> {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request.on("response", resolve).on("error", (error) => reject(this.explain(error, options)));
    });
    if (response.statusCode === 200) return response;
    await this.read(response, options).finally(() => request.destroy());
    throw this.unexpectedResponse(response);
  }

  async json<Reply>(method: string, path: string, body?: object, options?: Abortable): Promise<Reply> {
    const request = this.open(method, path, body ? { "content-type": "application/json" } : {}, options);
    return this.read(await this.answerTo(request.end(body && JSON.stringify(body)), options), options);
  }

  async deleteIfThere(path: string, options?: Abortable): Promise<void> {
    await this.json("DELETE", path, undefined, options).catch((error) => {
      if (!(error instanceof ShellyardError && error.status === 404)) throw error;
    });
  }

  async upload<Reply>(method: string, path: string, tar: Readable, options?: Abortable): Promise<Reply> {
    let unreadable: unknown;
    let request: ClientRequest | undefined;
    tar.on("error", (error) => {
      unreadable = error;
      request?.destroy();
    });
    try {
      request = this.open(method, path, { "content-type": TAR_TYPE }, options);
      return await this.read(await this.answerTo(tar.pipe(request), options), options);
    } catch (error) {
      throw unreadable ?? error;
    } finally {
      tar.destroy();
      if (!request?.writableEnded) request?.destroy();
    }
  }

  download(path: string, options?: Abortable): Promise<Readable> {
    return this.answerTo(this.open("GET", path, {}, options).end(), options);
  }

  /** Fetches every page of a list, oldest first. */
  async listAll<Entry>(path: string, filter: Record<string, string> = {}): Promise<Entry[]> {
    const all: Entry[] = [];
    const query = new URLSearchParams({ ...filter, order: "asc", limit: "100" });
    for (;;) {
      const page = await this.json<Page<Entry>>("GET", `${path}?${query}`);
      all.push(...page.data);
      if (!page.has_more || !page.last_id) return all;
      query.set("after", page.last_id);
    }
  }

  /** The first release ignores options that it does not know. It lacks the route for refusals, which gives it away. */
  async requireSupport(option: string): Promise<void> {
    if (this.isCurrent) return;
    const failure = await this.json("GET", "/containers/none/refusals").then(undefined, (error) => error);
    if (codeOf(failure) === "unknown_url")
      throw new ShellyardError(
        `The server at ${this.baseUrl} is too old for ${option}. Upgrade it.`,
        "unsupported_parameter",
      );
    this.isCurrent = codeOf(failure) === "not_found";
  }

  /** Returns a function that removes the listener. */
  onClose(listener: () => void): () => void {
    if (this.isClosed) listener();
    else this.closeListeners.add(listener);
    return () => this.closeListeners.delete(listener);
  }

  close(): void {
    this.isClosed = true;
    for (const listener of this.closeListeners) listener();
    this.agent.destroy();
  }

  /** Turns a connection failure into the error that the caller should see. */
  explain(cause: unknown, { signal }: Abortable = {}): unknown {
    if (signal?.aborted) return signal.reason;
    if (this.isClosed) return new ShellyardError("This Shellyard was closed during the call.", "closed");
    const message = `The connection to ${this.baseUrl} failed (${messageOf(cause)}). Check that the server runs there.`;
    return new ShellyardError(message, "connection_failed", { cause });
  }

  /** Parses a JSON reply, and throws the server's error if it holds one. */
  private async read<Reply>(response: IncomingMessage, options?: Abortable): Promise<Reply> {
    const body = await text(response).catch((error) => Promise.reject(this.explain(error, options)));
    if (!response.headers["content-type"]?.includes("json")) throw this.unexpectedResponse(response);
    const reply: Reply & { error?: ErrorBody } = JSON.parse(body);
    if (reply.error) throw relayedError(reply.error, response.statusCode);
    return reply;
  }

  private unexpectedResponse({ statusCode: status }: IncomingMessage): ShellyardError {
    const message = `${this.baseUrl} does not answer as Shellyard does (status ${status}). Check the base URL.`;
    return new ShellyardError(message, "connection_failed", { status });
  }
}
