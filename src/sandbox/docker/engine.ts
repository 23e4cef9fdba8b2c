import type { IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import Docker, { type ImageInspectInfo } from "dockerode";
import { ApiError, errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { withTimeout } from "../../util/signals.js";
import { clientOptions, type Endpoint } from "./endpoint.js";

const CALL_TIMEOUT_MS = 120_000;
/** The answer of an engine that was upgraded or downgraded since it was asked for its version. */
const OTHER_VERSION = /client version \S+ is too (old|new)/;

type Dial = Docker["modem"]["dial"];
type DialRequest = Parameters<Dial>[0];
type DialCallback = NonNullable<Parameters<Dial>[1]>;

/** What an engine says of itself in its answer to a ping. */
export interface EngineIdentity {
  apiVersion: string | undefined;
  /** Set if the engine is Podman. */
  podmanVersion: string | undefined;
}

export const statusOf = (error: unknown): number | undefined => (error as { statusCode?: number }).statusCode;

/** For `.catch`: the given answers of the engine mean that there is nothing to do. */
export const ignoring =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (!statuses.includes(statusOf(error) ?? 0)) throw error;
  };

/** For the routes that dockerode has no method for. Resolves when the answer begins. */
const send = (dial: Dial, request: DialRequest): Promise<IncomingMessage> =>
  new Promise((resolve, reject) =>
    dial({ ...request, isStream: true, statusCodes: { 200: true } }, (error, answer) =>
      error ? reject(error) : resolve(answer as IncomingMessage),
    ),
  );

/** Docker, or Podman through its Docker API. */
export class Engine {
  readonly host: string;
  readonly docker: Docker;
  private readonly dial: Dial;
  private identity: Promise<EngineIdentity> | undefined;

  constructor(endpoint: Endpoint) {
    this.host = endpoint.host;
    this.docker = new Docker(clientOptions(endpoint));
    const { modem } = this.docker;
    this.dial = modem.dial.bind(modem);
    modem.dial = (request, callback) => this.dialWithVersion(request, callback ?? (() => {}), !request.file);
  }

  identify(): Promise<EngineIdentity> {
    this.identity ??= this.ping().catch((error) => {
      this.identity = undefined;
      throw error;
    });
    return this.identity;
  }

  async isPodman(): Promise<boolean> {
    return (await this.call(this.identify())).podmanVersion !== undefined;
  }

  /** Bounds short work on the engine, and puts its failure into words. */
  async call<Result>(work: Promise<Result>): Promise<Result> {
    try {
      return await withTimeout(CALL_TIMEOUT_MS, work, () => errors.engineUnavailable(this.host, "timed out"));
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** Resolves once the engine is listening for the container's end, with the function that waits for it. */
  async waitForRemoval(id: string): Promise<() => Promise<{ StatusCode: number }>> {
    const request = { method: "POST", path: `/containers/${id}/wait?`, options: { _query: { condition: "removed" } } };
    const body = await send(this.docker.modem.dial, request);
    return () => json(body) as Promise<{ StatusCode: number }>;
  }

  /** Podman leaves an image's HEALTHCHECK out of its Docker API, so there it is read from its own. */
  async healthcheckOf(image: ImageInspectInfo): Promise<string[] | undefined> {
    if (!(await this.isPodman())) return image.Config?.Healthcheck?.Test;
    const body = await send(this.docker.modem.dial, { method: "GET", path: `/libpod/images/${image.Id}/json` });
    return ((await json(body)) as { Healthcheck?: { Test?: string[] } }).Healthcheck?.Test;
  }

  explain(error: unknown): unknown {
    if (error instanceof ApiError) return error;
    if (statusOf(error)) return errors.sandboxFailed(`the engine answered ${messageOf(error).trim()}`);
    return error instanceof Error && "code" in error ? errors.engineUnavailable(this.host, error) : error;
  }

  /** Paths with no version are deprecated, so each request names the engine's own version. */
  private dialWithVersion(request: DialRequest, callback: DialCallback, mayRepeat: boolean): void {
    const onAnswer: DialCallback = (error, result) => {
      const wasReplaced = error && statusOf(error) === 400 && OTHER_VERSION.test(error.message);
      if (wasReplaced) this.identity = undefined;
      if (wasReplaced && mayRepeat) this.dialWithVersion(request, callback, false);
      else callback(error, result);
    };
    this.identify()
      .then(({ apiVersion }) =>
        this.dial({ ...request, path: (apiVersion ? `/v${apiVersion}` : "") + request.path }, onAnswer),
      )
      .catch((error) => callback(error, null));
  }

  private async ping(): Promise<EngineIdentity> {
    const answered = send(this.dial, { method: "GET", path: "/_ping" });
    const answer = await withTimeout(CALL_TIMEOUT_MS, answered, () => errors.engineUnavailable(this.host, "timed out"));
    const { headers } = answer.resume();
    return { apiVersion: headers["api-version"]?.toString(), podmanVersion: headers["libpod-api-version"]?.toString() };
  }
}
