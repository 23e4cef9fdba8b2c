import type { Servers } from "../peers/servers.js";
import { errors } from "../protocol/errors.js";
import type { Store } from "../store/store.js";
import { writeWithBackgroundRetry } from "../util/background-retry.js";
import { sha256 } from "../util/hash.js";
import { onAbort } from "../util/signals.js";
import { DAY_MS } from "../util/time.js";

/** An SDK retries within seconds, but may have to go on trying while a server restarts. */
const KEEP_MS = 15 * 60_000;

/**
 * A proxy can hide that a client has given up. A request that has run for the SDK's timeout, or for this long, is
 * therefore taken for cut off. A younger one is more likely another user's.
 */
const MAX_TRUSTED_AGE_MS = 60_000;
/** A request reaches this code a little after the SDK has started its timer. */
const TIMEOUT_SHARE = 0.9;

export interface PlainRequest {
  tenant: string;
  /** Everything that makes this request the same as another. */
  content: unknown;
  /** Whether the SDK says that it has sent this request before. */
  isRetry: boolean;
  /** How long the SDK waits for an answer, if it says so. */
  timeoutMs: number | undefined;
  /** Fires when the client goes away, or the server stops. */
  signal: AbortSignal;
}

/** Stores that a response is about to run a command. */
export type BeforeCall = (responseId: string, containerId: string | null) => Promise<void>;

/**
 * The SDKs send a request again when it times out or loses its connection, which would run its commands again. Such a
 * retry is refused. It is never given the first response, since two users' requests can be identical.
 */
export class CutRequests {
  constructor(
    private readonly store: Store,
    private readonly servers: Servers,
  ) {}

  async guard<Result>(request: PlainRequest, respond: (beforeCall: BeforeCall) => Promise<Result>): Promise<Result> {
    const { unanswered, secret } = this.store;
    const { tenant, content, signal } = request;
    const fingerprint = () => sha256(secret + JSON.stringify(content));
    const started_at = Date.now();
    if (request.isRetry) await this.refuseIfCut(request, fingerprint());

    let onAnswer = async () => {};
    let stored: Promise<void> | undefined;
    const store: BeforeCall = async (response_id, container_id) => {
      const row = { response_id, tenant, container_id, fingerprint: fingerprint(), owner: this.servers.ownId };
      await unanswered.insert({ ...row, started_at, expires_at: Date.now() + DAY_MS });
      const markCut = () => unanswered.markCut(response_id, Date.now() + KEEP_MS);
      const unlink = onAbort(signal, () => writeWithBackgroundRetry(markCut).catch(() => {}));
      onAnswer = async () => {
        unlink();
        if (!signal.aborted) await unanswered.delete(response_id).catch(() => {});
      };
    };
    try {
      return await respond((...ids) => {
        stored ??= store(...ids);
        return stored;
      });
    } finally {
      await onAnswer();
    }
  }

  private async refuseIfCut(
    { tenant, signal, timeoutMs = Infinity }: PlainRequest,
    fingerprint: string,
  ): Promise<void> {
    const givenUpBefore = Date.now() - Math.min(timeoutMs * TIMEOUT_SHARE, MAX_TRUSTED_AGE_MS);
    const findIdentical = () => this.store.unanswered.find(tenant, fingerprint);
    // The retry of a request whose server was killed comes long before that server's lease ends.
    await this.servers.waitForLeases(await findIdentical(), signal);
    const identicalRequests = await findIdentical();
    const cut =
      (await this.servers.orphans(identicalRequests))[0] ??
      identicalRequests.find(({ started_at }) => started_at <= givenUpBefore);
    if (!cut) return;
    const place = cut.container_id ? ` in the container '${cut.container_id}'` : "";
    const message =
      `This retries a request that was cut off after its response '${cut.response_id}' had begun to run commands${place}, so it is not run again. ` +
      "Retrieve that response, or continue it with 'previous_response_id'. For long work, use 'stream' or 'background', or raise the client's timeout.";
    throw Object.assign(errors.conflict("already_ran", message), {
      ids: { response: cut.response_id, container: cut.container_id },
    });
  }
}
