import { ATTACH_PROTOCOL, KEY_PROTOCOL_PREFIX } from "../protocol/attachment.js";
import type { ErrorBody } from "../protocol/error-body.js";

export class RequestFailed extends Error {
  constructor(
    message: string,
    /** 0 if there was no answer. */
    readonly status = 0,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

/** The server that served this page. Paths are relative, so a proxy may put it under a prefix. */
export class Api {
  constructor(
    private readonly key: string,
    private readonly onKeyRefused: () => void = () => {},
  ) {}

  async json<Reply>(method: string, path: string, body?: object, signal?: AbortSignal): Promise<Reply> {
    return (await this.send(method, path, body, signal)).json();
  }

  /** Resolves once the server has taken the request, and does not wait for the rest of the answer. */
  async begin(path: string, body: object): Promise<void> {
    await (await this.send("POST", path, body)).body?.cancel();
  }

  /** A WebSocket cannot have headers, so the key goes as a subprotocol, in base64url. */
  openSocket(path: string): WebSocket {
    const url = new URL(`../v1${path}`, location.href).href.replace(/^http/, "ws");
    const key = btoa(this.key).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    return new WebSocket(url, [ATTACH_PROTOCOL, KEY_PROTOCOL_PREFIX + key]);
  }

  /** Whatever the file claims to be, the browser is told that it is plain bytes, which it can only save. */
  async download(path: string, filename: string): Promise<void> {
    const content = await (await this.send("GET", path)).blob();
    const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: filename }).click();
    URL.revokeObjectURL(href);
  }

  /** Server-sent events, in the batches in which they arrive. `EventSource` cannot send a key. */
  async *events<Event>(path: string, signal: AbortSignal): AsyncGenerator<Event[]> {
    const { body } = await this.send("GET", path, undefined, signal);
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let piece = await reader?.read(); piece?.value !== undefined; piece = await reader?.read()) {
      const [first = "", ...others] = piece.value.split("\n");
      const lines = [unfinished + first, ...others];
      unfinished = lines.pop() ?? "";
      yield lines.filter((line) => line.startsWith("data: ")).map((line) => JSON.parse(line.slice("data: ".length)));
    }
  }

  private async send(method: string, path: string, body?: object, signal?: AbortSignal): Promise<Response> {
    const headers = { authorization: `Bearer ${this.key}`, "content-type": "application/json" };
    const request = { method, headers, body: body && JSON.stringify(body), signal, cache: "no-store" } as const;
    const response = await fetch(`../v1${path}`, request).catch(() => {
      signal?.throwIfAborted();
      throw new RequestFailed("The server does not answer.");
    });
    if (response.ok) return response;
    if (response.status === 401) this.onKeyRefused();
    const reply: { error?: ErrorBody } = await response.json().catch(() => ({}));
    const message = reply.error?.message ?? `The server answered ${response.status}.`;
    throw new RequestFailed(message, response.status, 1000 * Number(response.headers.get("retry-after")) || 0);
  }
}
