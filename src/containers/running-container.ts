import { setMaxListeners } from "node:events";
import { type ApiError, errors } from "../protocol/errors.js";
import type { Claim } from "../sandbox/pool.js";
import { LINGER_MS, SandboxGone } from "../sandbox/runtime.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import type { ContainerStore } from "../store/container-store.js";
import type { ContainerRow } from "../store/tables.js";
import { onAbort, unlessAborted } from "../util/signals.js";
import type { Activity } from "./activity.js";
import type { ContainerConfig } from "./config.js";

/** The stored deadline may lag the true one by this much, which spares most commands a write. */
const STORE_ACTIVITY_EVERY_MS = 1000;

interface Preparation {
  work(): Promise<void>;
  done?: Promise<void> | undefined;
}

export interface SessionHooks {
  store: ContainerStore;
  activity: Activity;
  onLost(container: RunningContainer, fate: string | undefined): Promise<void>;
}

/** A running container, as the server that owns it sees it. */
export class RunningContainer {
  readonly config: ContainerConfig;
  /** Fires when the container is deleted, expires or is lost, with the error that says which. */
  readonly ended: AbortSignal;
  private readonly ending = new AbortController();
  private readonly preparations = new Map<string, Preparation>();
  private hasStarted = false;
  isHandedOver = false;
  private saving = Promise.resolve();
  private holders = 0;
  private storedActivityAt: number;
  private lingerSentAt = 0;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly row: ContainerRow,
    readonly claim: Claim,
    private readonly hooks: SessionHooks,
  ) {
    this.config = JSON.parse(row.config);
    this.storedActivityAt = row.last_active_at;
    this.ended = this.ending.signal;
    setMaxListeners(0, this.ended);
  }

  get id(): string {
    return this.row.id;
  }

  get activity(): Activity {
    return this.hooks.activity;
  }

  get isHeld(): boolean {
    return this.holders > 0;
  }

  get isOverdue(): boolean {
    return !this.isHeld && this.row.expires_at <= Date.now();
  }

  private get isReady(): boolean {
    return this.hasStarted && this.preparations.size === 0;
  }

  private get idleMs(): number {
    return Math.round(this.config.idleMinutes * 60_000);
  }

  /** Keeps the container from expiring until the returned function is called. */
  hold(): () => void {
    this.holders++;
    this.touch();
    return () => {
      this.holders--;
      this.touch();
    };
  }

  /** Does some work in the sandbox, once that has started. */
  async use<Result>(signal: AbortSignal, work: (sandbox: Sandbox) => Promise<Result>): Promise<Result> {
    const release = this.hold();
    try {
      signal.throwIfAborted();
      this.ended.throwIfAborted();
      if (!this.isReady) await unlessAborted(unlessAborted(this.ready(), this.ended), signal);
      return await work(this.claim.sandbox);
    } catch (error) {
      return await this.explain(error);
    } finally {
      release();
    }
  }

  /** Throws the sandbox's failure or, if the container has ended, the reason for that. */
  async explain(error: unknown): Promise<never> {
    if (error instanceof SandboxGone && !this.ended.aborted) await this.hooks.onLost(this, error.message || undefined);
    throw this.ended.aborted ? this.ended.reason : error;
  }

  /** Sets work that must succeed, once, before the sandbox is next used. It replaces any of the same name. */
  prepareWith(name: string, work: () => Promise<void>): void {
    this.preparations.set(name, { work });
  }

  private async ready(): Promise<void> {
    await this.claim.started;
    this.hasStarted = true;
    for (const [name, preparation] of this.preparations) {
      preparation.done ??= preparation.work().catch((error) => {
        preparation.done = undefined;
        throw error;
      });
      await preparation.done;
      if (this.preparations.get(name) === preparation) this.preparations.delete(name);
    }
  }

  /** Runs `work` after all earlier work of this kind, unless the signal fires while it waits. */
  runExclusive<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    const earlier = this.queue;
    const result = unlessAborted(earlier, signal).then(work);
    this.queue = Promise.allSettled([earlier, result]).then(() => {});
    return result;
  }

  /** Moves the idle deadline: here, in the store, and in the sandbox, which stops by itself a little after it. */
  touch(): void {
    if (this.ended.aborted) return;
    const now = Date.now();
    const activity = { last_active_at: now, expires_at: now + this.idleMs };
    Object.assign(this.row, activity);
    if (now - this.storedActivityAt >= STORE_ACTIVITY_EVERY_MS) {
      this.storedActivityAt = now;
      // A full disk must not stop the command that would free it. The next touch tries again.
      this.hooks.store.update(this.row, activity).catch(() => {});
    }
    if (now - this.lingerSentAt >= LINGER_MS / 2) {
      this.lingerSentAt = now;
      this.claim.started.then(() => this.status()).catch(() => {});
    }
  }

  status() {
    return this.claim.sandbox.status(this.idleMs + LINGER_MS);
  }

  async saveConfig(): Promise<void> {
    this.row.config = JSON.stringify(this.config);
    // In order, since two writes on two connections could pass each other.
    const write = () => this.hooks.store.update(this.row, { config: this.row.config });
    this.saving = this.saving.then(write, write);
    await this.saving;
  }

  /** Aborts the controller when the container ends. Returns the undoing. */
  abortOnEnd(controller: AbortController): () => void {
    return onAbort(this.ended, () => controller.abort(this.ended.reason));
  }

  /** Ends it here only. Its row and its sandbox stay, for another server. */
  detach(): void {
    this.isHandedOver = true;
    this.end(errors.stopping());
  }

  end(reason: ApiError = errors.containerExpired()): void {
    this.ending.abort(reason);
  }
}
