import { Agent } from "node:https";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { ApiException, KubeConfig, type RequestContext } from "@kubernetes/client-node";
import { codeOf } from "../../util/errors.js";
import { isObject, parseJson } from "../../util/json.js";

const MAX_ATTEMPTS = 7;
const FIRST_PAUSE_MS = 100;
const MAX_PAUSE_MS = 5000;
/** Shorter than the idle limit of any load balancer in front of an API server. */
const IDLE_CONNECTION_MS = 30_000;

/** The client makes a new agent, and so a new TLS connection, for each call. This keeps one until the credentials change. */
export class KeepAliveConfig extends KubeConfig {
  private kept: { options: Agent["options"]; agent: Agent } | undefined;

  override async applySecurityAuthentication(context: RequestContext): Promise<void> {
    await super.applySecurityAuthentication(context);
    const made = context.getAgent();
    // An agent for a proxy is of another class, and is left as it is.
    if (made?.constructor !== Agent) return;
    const { options } = made as Agent;
    if (!this.kept || !isDeepStrictEqual(options, this.kept.options))
      this.kept = { options, agent: new Agent({ ...options, keepAlive: true, timeout: IDLE_CONNECTION_MS }) };
    context.setAgent(this.kept.agent);
  }
}

/** Returns the `reason` and `message` of the Status that the API server sent with a failure. */
export function readStatus({ body, code }: ApiException<unknown>): { reason: string; message: string } {
  const parsed: unknown = typeof body === "string" ? parseJson(body) : body;
  const status = isObject(parsed) ? parsed : {};
  return { reason: String(status.reason ?? ""), message: String(status.message || `status ${code}`) };
}

/** Whether the same call may succeed in a moment. Pods that are made together conflict over their namespace's quota. */
export function isTransient(error: unknown): boolean {
  if (!(error instanceof ApiException)) return codeOf(error) === "ECONNRESET";
  return error.code === 429 || error.code >= 500 || (error.code === 409 && readStatus(error).reason === "Conflict");
}

/** Repeats a call that meets a transient failure, for as long as another attempt can begin before `giveUpAt`. */
export async function withRetries<Result>(call: () => Promise<Result>, giveUpAt: number): Promise<Result> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await call();
    } catch (error) {
      const askedMs = error instanceof ApiException ? 1000 * Number(error.headers["retry-after"]) || 0 : 0;
      const backoffMs = Math.min(FIRST_PAUSE_MS * 2 ** (attempt - 1), MAX_PAUSE_MS);
      const pauseMs = askedMs + backoffMs * (0.5 + Math.random() / 2);
      if (!isTransient(error) || attempt === MAX_ATTEMPTS || Date.now() + pauseMs >= giveUpAt) throw error;
      await sleep(pauseMs);
    }
  }
}
