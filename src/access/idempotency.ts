import { setTimeout as sleep } from "node:timers/promises";
import type { Servers } from "../peers/servers.js";
import { errors } from "../protocol/errors.js";
import type { IdempotencyStore } from "../store/idempotency-store.js";
import type { IdempotencyRow } from "../store/tables.js";
import { writeWithBackgroundRetry } from "../util/background-retry.js";
import { sha256 } from "../util/hash.js";
import { seal, unseal } from "../util/seal.js";
import { unlessAborted } from "../util/signals.js";

const POLL_MS = 200;
const KEEP_MS = 24 * 3_600_000;

const lockKey = (tenant: string, key: string): string => `${tenant}\0${key}`;

export interface KeyedRequest {
  tenant: string;
  key: string | undefined;
  /** Everything that makes this request the same as another. */
  content: unknown;
  signal: AbortSignal;
}

export interface Attempt<Answer> {
  /** The id for what the request makes. Every attempt with the same key gets the same one. */
  id: string;
  /** The answer of an earlier attempt. */
  answer: Answer | undefined;
  /** An earlier attempt began, whether or not it left an answer. */
  isRepeat: boolean;
  /** When the first attempt began. */
  firstAt: number;
  save(answer: Answer): Promise<void>;
  /** Keeps the key in use even if the attempt fails. Until this is called, a failed attempt frees the key. */
  markEffects(): void;
}

/** Honours `Idempotency-Key`: attempts with one key run one at a time, and each learns what the ones before it did. */
export class Idempotency {
  private readonly inFlight = new Map<string, Promise<unknown>>();

  constructor(
    private readonly store: IdempotencyStore,
    private readonly servers: Servers,
  ) {}

  async attempt<Answer, Result>(
    request: KeyedRequest,
    id: string,
    work: (attempt: Attempt<Answer>) => Promise<Result>,
  ): Promise<Result> {
    const { tenant, key, signal } = request;
    if (!key)
      return work({
        id,
        answer: undefined,
        isRepeat: false,
        firstAt: Date.now(),
        save: async () => {},
        markEffects() {},
      });

    const slot = lockKey(tenant, key);
    for (let twin = this.inFlight.get(slot); twin; twin = this.inFlight.get(slot)) await unlessAborted(twin, signal);
    const result = this.attemptAlone(request, key, id, work).finally(() => this.inFlight.delete(slot));
    this.inFlight.set(slot, Promise.allSettled([result]));
    return result;
  }

  /** Runs work that is one quick write, and gives a repeat the first answer. */
  remember<Answer>(request: KeyedRequest, work: () => Promise<Answer>): Promise<Answer> {
    return this.attempt<Answer, Answer>(request, "", async ({ answer, save }) => {
      if (answer) return answer;
      const result = await work();
      await save(result);
      return result;
    });
  }

  private async attemptAlone<Answer, Result>(
    { tenant, content, signal }: KeyedRequest,
    key: string,
    id: string,
    work: (attempt: Attempt<Answer>) => Promise<Result>,
  ): Promise<Result> {
    const where = { tenant, key_hash: sha256(key) };
    const fingerprint = sha256(key + JSON.stringify(content));
    const owner = this.servers.hasPeers ? this.servers.ownId : null;
    const row = { ...where, fingerprint, owner, subject_id: id, answer: null, expires_at: Date.now() + KEEP_MS };
    const earlier = await this.enter(row, signal);

    let hasEffects = earlier !== undefined;
    try {
      return await work({
        id: earlier?.subject_id ?? id,
        // The answer is sealed with the key, of which only a hash is stored, because the request may have had `store:
        // false`.
        answer: earlier?.answer ? unseal<Answer>(key, earlier.answer) : undefined,
        isRepeat: earlier !== undefined,
        firstAt: (earlier ?? row).expires_at - KEEP_MS,
        save: (answer) => this.store.setAnswer(where, seal(key, answer)),
        markEffects() {
          hasEffects = true;
        },
      });
    } catch (error) {
      if (!hasEffects) await this.store.delete(where);
      throw error;
    } finally {
      if (owner) await this.store.transfer(where, owner, null).catch(() => this.releaseLater(row, key));
    }
  }

  /** Retries a failed release of the key, for which peers would otherwise wait for ever. */
  private releaseLater(row: IdempotencyRow, key: string): void {
    const release = async () =>
      void (this.inFlight.has(lockKey(row.tenant, key)) || (await this.store.transfer(row, row.owner, null)));
    setTimeout(() => writeWithBackgroundRetry(release).catch(() => {}), POLL_MS).unref();
  }

  /** Stores the key. If it is already stored, waits until no peer is using it and resolves with the earlier row. */
  private async enter(row: IdempotencyRow, signal: AbortSignal): Promise<IdempotencyRow | undefined> {
    while (!(await this.store.insert(row))) {
      const earlier = await this.store.find(row);
      if (earlier && earlier.fingerprint !== row.fingerprint) {
        throw errors.invalid(
          "Idempotency-Key",
          "This Idempotency-Key was used for a different request. Use a new key for each.",
        );
      }
      const isBusy = earlier?.owner && (await this.servers.peers()).some(({ id }) => id === earlier.owner);
      const taken = earlier && !isBusy && (await this.store.transfer(row, earlier.owner, row.owner));
      if (taken) return taken;
      await unlessAborted(sleep(POLL_MS), signal);
    }
    return undefined;
  }
}
