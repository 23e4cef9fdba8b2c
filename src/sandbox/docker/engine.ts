import type { IncomingMessage } from "node:http";
import type { Readable } from "node:stream";
import { json } from "node:stream/consumers";
import Docker from "dockerode";
import { ApiError, errors } from "../../protocol/errors.js";
import { messageOf } from "../../util/errors.js";
import { withTimeout } from "../../util/signals.js";
import { clientOptions, type Endpoint } from "./endpoint.js";

const CALL_TIMEOUT_MS = 120_000;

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

/** Docker, or Podman through its Docker API. */
export class Engine {
  readonly host: string;
  readonly docker: Docker;
  private readonly dial: Docker["modem"]["dial"];
  private identity: Promise<EngineIdentity> | undefined;

  constructor(endpoint: Endpoint) {
    this.host = endpoint.host;
    this.docker = new Docker(clientOptions(endpoint));
    const { modem } = this.docker;
    this.dial = modem.dial.bind(modem);
    // Paths with no version are deprecated, so each request names the engine's own version.
    modem.dial = (request, callback) =>
      void this.identify()
        .then(({ apiVersion }) => {
          const path = apiVersion ? `/v${apiVersion}${request.path}` : request.path;
          this.dial({ ...request, path }, callback);
        })
        .catch((error) => callback?.(error, null));
  }

  identify(): Promise<EngineIdentity> {
    this.identity ??= this.ping().catch((error) => {
      this.identity = undefined;
      throw error;
    });
    return this.identity;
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
    const request = {
      path: `/containers/${id}/wait?`,
      options: { _query: { condition: "removed" } },
      method: "POST",
      isStream: true,
      statusCodes: { 200: true },
    };
    const body = await new Promise<Readable>((resolve, reject) =>
      this.docker.modem.dial(request, (error, stream) => (error ? reject(error) : resolve(stream as Readable))),
    );
    return () => json(body) as Promise<{ StatusCode: number }>;
  }

  explain(error: unknown): unknown {
    if (error instanceof ApiError) return error;
    if (statusOf(error)) return errors.sandboxFailed(`the engine answered ${messageOf(error).trim()}`);
    if (!(error instanceof Error && "code" in error)) return error;
    // The engine that comes back may be of another version.
    this.identity = undefined;
    return errors.engineUnavailable(this.host, error);
  }

  private async ping(): Promise<EngineIdentity> {
    const request = { path: "/_ping", method: "GET", isStream: true, statusCodes: { 200: true } };
    const answered = new Promise<IncomingMessage>((resolve, reject) =>
      this.dial(request, (error, answer) => (error ? reject(error) : resolve(answer as IncomingMessage))),
    );
    const answer = await withTimeout(CALL_TIMEOUT_MS, answered, () => errors.engineUnavailable(this.host, "timed out"));
    const { headers } = answer.resume();
    return { apiVersion: headers["api-version"]?.toString(), podmanVersion: headers["libpod-api-version"]?.toString() };
  }
}
