import { type ClientRequest, request as httpRequest, type IncomingMessage, type ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { Logger } from "pino";
import type { Grant, Previews } from "../../containers/network/previews.js";
import { HOP_BY_HOP_HEADERS, joinUpgraded, withLengthLast, without } from "../../http/relaying.js";
import type { VirtualHosts } from "../../http/virtual-hosts.js";
import { ApiError, toApiError } from "../../protocol/errors.js";
import { type PreviewHost, parsePreviewHost, TOKEN_HEADER } from "../../protocol/previews.js";
import type { Settings } from "../../settings/schema.js";
import { withTimeout } from "../../util/signals.js";
import { sendCrossSitePrompt, sendError, setCookieAndRedirect } from "./pages.js";
import {
  cookiesFor,
  findCredential,
  headersForSandbox,
  headersForVisitor,
  isFromElsewhere,
  splitTarget,
} from "./visitor.js";

/** Passes the requests for a preview's host to its port. Nothing of the API or the console is served on such a host. */
export class PreviewGateway implements VirtualHosts {
  constructor(
    private readonly previews: Previews,
    private readonly settings: Settings,
    private readonly log: Logger,
  ) {}

  serves(host: string | undefined): boolean {
    return parsePreviewHost(host, this.settings.preview_domain) !== undefined;
  }

  async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method, headers } = request;
    const isPageLoad = method === "GET" && Boolean(headers.accept?.includes("text/html"));
    try {
      const { grant, host, credential } = await this.admit(request);
      if (credential?.from !== "link" || method !== "GET") return await this.relay(request, response, grant, host);
      const cookies = cookiesFor(credential.token, grant.expiresAt, host);
      setCookieAndRedirect(response, cookies, splitTarget(request.url).rest, isFromElsewhere(headers));
    } catch (thrown) {
      const error = toApiError(thrown);
      if (error.code === "internal_error") this.log.error({ err: error.cause }, error.message);
      if (response.headersSent) response.destroy();
      else if (error.code === "forbidden" && isPageLoad) sendCrossSitePrompt(response);
      else sendError(response, error, isPageLoad);
    }
  }

  async upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): Promise<void> {
    const { grant, host } = await this.admit(request);
    const switching = { connection: "Upgrade", upgrade: request.headers.upgrade };
    const call = await this.call(request, grant, host, switching);
    // A visitor who leaves before the answer must not keep a connection's place.
    const giveUp = () => call.destroy();
    socket.on("end", giveUp).on("close", giveUp).read(0);
    if (!socket.readable) giveUp();
    const { answer, tunnel } = await this.answerTo(call.end()).finally(() =>
      socket.off("end", giveUp).off("close", giveUp),
    );
    if (tunnel) return joinUpgraded(socket, head, headersForVisitor(answer.headers), tunnel);
    answer.destroy();
    throw failed(`answered ${answer.statusCode} and not with a WebSocket. Check the path`);
  }

  private async admit(request: IncomingMessage) {
    const host = parsePreviewHost(request.headers.host, this.settings.preview_domain);
    const credential = host && findCredential(request, host);
    const open = host && (await this.previews.checkPublic(host));
    if (host && open) return { grant: open, host, credential: undefined };
    if (!host || !credential) {
      const message = `This preview needs its link. Open that in a browser that takes cookies, or send its token in the header ${TOKEN_HEADER}.`;
      throw new ApiError(401, "invalid_preview_token", message);
    }
    const grant = await this.previews.check(credential.token, host);
    if (!grant) {
      const message = "The link has expired, was revoked, or is not for this preview. Ask for a new one.";
      throw new ApiError(401, "invalid_preview_token", message);
    }
    if (credential.from === "cookie" && isFromElsewhere(request.headers))
      throw new ApiError(
        403,
        "forbidden",
        "A page of another origin cannot use this preview with its visitor's cookie.",
      );
    return { grant, host, credential };
  }

  private async relay(request: IncomingMessage, response: ServerResponse, grant: Grant, host: PreviewHost) {
    const framing = request.headers["transfer-encoding"] ? { "transfer-encoding": "chunked" } : {};
    const call = await this.call(request, grant, host, framing);
    if (response.destroyed) return void call.destroy();
    response.on("close", () => call.destroy());
    try {
      request.pipe(call);
      const { answer, tunnel } = await this.answerTo(call);
      const { statusCode = 0, headers } = answer;
      tunnel?.destroy();
      if (statusCode < 200) throw failed(`answered with the status ${statusCode}`);
      if (!/^chunked$/i.test(headers["transfer-encoding"] ?? "chunked"))
        throw failed("used a Transfer-Encoding other than chunked. Use Content-Encoding");
      response.writeHead(statusCode, withLengthLast(without(headersForVisitor(headers), HOP_BY_HOP_HEADERS)));
      // A stream's headers go at once. `flushHeaders` would encode their bytes again, as UTF-8.
      if (!headers["content-length"]) response.write(Buffer.alloc(0));
      await pipeline(answer, response).catch(() => {});
    } finally {
      request.unpipe(call).resume();
    }
  }

  /** Each request has a connection of its own, which over the channel is only a stream. */
  private async call({ method, url, headers }: IncomingMessage, grant: Grant, host: PreviewHost, more: object) {
    const tunnel = await this.previews.connect(grant);
    try {
      return httpRequest({
        method,
        path: splitTarget(url).rest,
        headers: withLengthLast({ ...headersForSandbox(headers, host), connection: "close", ...more }),
        createConnection: () => tunnel,
      }).on("error", () => {});
    } catch (error) {
      tunnel.destroy();
      throw error;
    }
  }

  private answerTo(call: ClientRequest): Promise<{ answer: IncomingMessage; tunnel?: Duplex }> {
    const answered = new Promise<{ answer: IncomingMessage; tunnel?: Duplex }>((resolve, reject) => {
      call.on("response", (answer) => resolve({ answer }));
      call.on("upgrade", (answer, tunnel, head) => {
        if (head.length > 0) tunnel.unshift(head);
        resolve({ answer, tunnel });
      });
      call.on("close", () => reject(failed("closed the connection, or did not answer in HTTP. Check its output")));
    });
    return withTimeout(this.settings.client_timeout_ms, answered, () => {
      call.destroy();
      return failed("did not answer in time (client_timeout_ms)", 504);
    });
  }
}

const failed = (what: string, status = 502): ApiError =>
  new ApiError(status, "preview_failed", `The program on this port ${what}.`);
