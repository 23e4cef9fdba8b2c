import { APIError, OpenAI } from "openai";
import { MAX_TIMER_MS } from "../util/time.js";

/** The `openai` client, cut off from the OPENAI_* variables, which usually describe Shellyard itself. */
export class OpenAiClient extends OpenAI {
  constructor(baseURL: string, headers: Record<string, string>, query: Record<string, string>, send: typeof fetch) {
    super({
      baseURL,
      apiKey: "replaced by the headers",
      adminAPIKey: null,
      organization: null,
      project: null,
      webhookSecret: null,
      logLevel: "off",
      defaultQuery: query,
      maxRetries: 0,
      timeout: MAX_TIMER_MS,
      fetch: withOwnHeaders(send, headers),
    });
  }

  isStatusError(error: unknown): error is APIError<number> {
    return error instanceof APIError && Boolean(error.status);
  }

  /** Keeps the whole body. The package keeps only its `error` field, which many servers do not have. */
  protected override makeStatusError(status: number, body: object, text: string | undefined, headers: Headers) {
    return new APIError(status, body ?? { message: text }, undefined, headers);
  }
}

/** The client adds a key and whatever OPENAI_CUSTOM_HEADERS holds. Of its headers, only these are sent. */
const CLIENT_HEADERS = /^(accept|content-type|user-agent|x-stainless-.*)$/;

const withOwnHeaders =
  (send: typeof fetch, own: Record<string, string>): typeof fetch =>
  (input, init) => {
    const kept = [...new Headers(init?.headers)].filter(([name]) => CLIENT_HEADERS.test(name));
    return send(input, { ...init, headers: { ...Object.fromEntries(kept), ...own } });
  };
