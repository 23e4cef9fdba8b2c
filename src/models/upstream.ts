import { text as readText } from "node:stream/consumers";
import type { Reservation } from "../access/memory-budget.js";
import { ApiError } from "../protocol/errors.js";
import type { UpstreamSettings } from "../settings/upstream.js";
import { codeOf, messageOf } from "../util/errors.js";
import { isObject, type JsonObject, parseJson } from "../util/json.js";
import { forwardAbort, withTimeout } from "../util/signals.js";
import { type Credentials, readCredentials } from "./credentials.js";
import { readErrorBody, retryAfterMs } from "./error-body.js";
import { explain } from "./explain-error.js";
import { fetchWithIdleTimeout, IdleTimeoutError } from "./idle-timeout-fetch.js";
import type { OpenAiClient } from "./openai-client.js";
import { proxyAgent } from "./proxy-agent.js";
import { ReplyLimits, type ReplySettings } from "./reply-limits.js";
import { readEventData } from "./server-sent-events.js";
import { abortError, type UpstreamError, type UpstreamLabel, upstreamErrors } from "./upstream-errors.js";

/** Names the Shellyard that sent a request, so that it knows one of its own when it comes back. */
export const SENDER_HEADER = "x-shellyard-sender";

/** The `[DONE]` line of a stream, or the end of a reply that was not streamed. */
export const DONE = Symbol("done");

const LOOKUP_MS = 2000;
const MAX_QUOTE_LENGTH = 1000;

export interface UpstreamOptions {
  settingNames: Omit<UpstreamLabel, "url">;
  limits: ReplySettings;
  senderId: string;
  env: NodeJS.ProcessEnv;
}

export interface StreamOptions {
  signal: AbortSignal;
  memory: Reservation | undefined;
  /** Returns the size of what an event adds to the answer, which is 0 for a keep-alive. */
  measure(event: JsonObject): number;
}

/** One model server. Whatever goes wrong on the way there leaves this class as an `ApiError` without secrets. */
export class Upstream {
  readonly label: UpstreamLabel;
  readonly credentials: Credentials;
  private readonly limits: ReplySettings;
  /** The package is loaded on first use, which a server that only runs commands never comes to. */
  private readonly openClient: () => Promise<OpenAiClient>;

  constructor(
    readonly settings: UpstreamSettings,
    { settingNames, limits, senderId, env }: UpstreamOptions,
  ) {
    this.credentials = readCredentials(settings, env);
    const { url, headers, query } = this.credentials;
    this.label = { url, ...settingNames };
    this.limits = limits;
    const send = fetchWithIdleTimeout(limits.upstream_timeout_ms, proxyAgent(url, settings.proxy));
    let client: Promise<OpenAiClient> | undefined;
    this.openClient = () => {
      client ??= import("./openai-client.js").then(
        ({ OpenAiClient }) => new OpenAiClient(url, { ...headers, [SENDER_HEADER]: senderId }, query, send),
      );
      return client;
    };
  }

  /** Resolves once a successful reply has begun. A `body` that is a buffer holds JSON already. */
  async post(path: string, body: object, signal: AbortSignal): Promise<Response> {
    const client = await this.openClient();
    try {
      return await client.post(path, { body, signal, headers: { "content-type": "application/json" } }).asResponse();
    } catch (error) {
      throw signal.aborted ? abortError(signal) : this.failure(path, error, client);
    }
  }

  /** The objects of a streamed reply. A server that ignores `stream` gives one. */
  async *events(
    path: string,
    body: object,
    { signal, memory, measure }: StreamOptions,
  ): AsyncGenerator<JsonObject | typeof DONE> {
    // The client never removes its listener, and the caller's signal lasts for many steps.
    const call = new AbortController();
    const unlink = forwardAbort(signal, call);
    const limits = this.limitReply(memory);
    try {
      const reply = await limits.wait(this.post(path, body, call.signal));
      const isStream = !/html|application\/json/.test(reply.headers.get("content-type") ?? "");
      for await (const data of isStream
        ? readEventData(limits.read(reply))
        : [await readText(limits.read(reply)), "[DONE]"]) {
        if (data.startsWith("[DONE]")) {
          await limits.addEvent(0);
          yield DONE;
        } else if (data.trim() || !isStream) {
          const event = this.parseEvent(path, data);
          await limits.addEvent(measure(event));
          yield event;
        }
      }
    } catch (error) {
      call.abort();
      throw this.interruption(error, signal);
    } finally {
      unlink();
    }
  }

  /** The bytes of a reply that is passed on as it is. None is kept, so only the limits on time apply. */
  async *relay(reply: Response): AsyncGenerator<Uint8Array> {
    const limits = this.limitReply();
    for await (const chunk of limits.arrivals(reply)) {
      // A line that is neither blank nor a comment is a part of the answer.
      if (/^[^\S\r\n]*[^\s:]/m.test(Buffer.from(chunk).toString("latin1"))) limits.endSilence();
      yield chunk;
    }
  }

  private limitReply(memory?: Reservation): ReplyLimits {
    return new ReplyLimits(this.label, this.limits, memory);
  }

  /** The error for a reply that broke off. */
  interruption(error: unknown, signal: AbortSignal): ApiError {
    if (signal.aborted) return abortError(signal);
    if (error instanceof ApiError) return error;
    return error instanceof IdleTimeoutError
      ? upstreamErrors.silent(this.label, error.limitMs)
      : upstreamErrors.cutOff(this.label);
  }

  /** Makes an optional lookup, and resolves with nothing if it fails. `path` is relative to the base URL. */
  async lookUp(path: string, body?: object, timeoutMs = LOOKUP_MS): Promise<unknown> {
    const url = new URL(path, `${this.label.url}/`).href;
    const lookup = new AbortController();
    const { signal } = lookup;
    const client = await this.openClient();
    const asking = body ? client.post(url, { body, signal }) : client.get(url, { signal });
    const reading = asking.asResponse().then((reply) => readText(this.limitReply().read(reply)));
    try {
      return parseJson(await withTimeout(timeoutMs, reading, () => new Error("timed out")));
    } catch {
      lookup.abort();
      return undefined;
    }
  }

  /** The error that an upstream's error body stands for. */
  toError(path: string, body: unknown, status?: number): UpstreamError {
    const { redact } = this.credentials;
    const parsed = readErrorBody(body, status);
    const message = /^<(!doctype|html)/i.test(parsed.message) ? "" : redact(parsed.message).slice(0, MAX_QUOTE_LENGTH);
    const [code, param] = [parsed.code, parsed.param].map((text) => text && redact(text).slice(0, MAX_QUOTE_LENGTH));
    return explain(this.label, path, { status: parsed.status, message, code, param });
  }

  private parseEvent(path: string, text: string): JsonObject {
    const parsed = parseJson(text);
    const event: unknown = Array.isArray(parsed) ? parsed[0] : parsed;
    if (!isObject(event)) {
      throw upstreamErrors.unreadable(this.label, /^\s*</.test(text) ? "a web page" : "something that is not JSON");
    }
    if (event.error || event.type === "error" || event.object === "error") throw this.toError(path, event);
    return event;
  }

  private failure(path: string, error: unknown, client: OpenAiClient): UpstreamError {
    if (client.isStatusError(error)) {
      const location = error.status < 400 && error.headers?.get("location")?.replace(/\?.*/, "");
      if (location) return upstreamErrors.redirected(this.label, this.credentials.redact(location));
      const failure = this.toError(path, error.error, error.status);
      failure.waitMs = retryAfterMs(error.headers);
      if (failure.waitMs !== undefined) failure.retryAfterSeconds = Math.ceil(failure.waitMs / 1000);
      return failure;
    }
    const cause = error instanceof Error ? (error.cause ?? error) : error;
    if (cause instanceof IdleTimeoutError) return upstreamErrors.silent(this.label, cause.limitMs);
    // Where a name has several addresses and all refuse, Node's error has a code and no message.
    const reason = messageOf(cause).trim() || String(codeOf(cause));
    return upstreamErrors.unreachable(this.label, this.credentials.redact(reason));
  }
}
