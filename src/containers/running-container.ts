import { setMaxListeners } from "node:events";
import type { SupervisorStatus } from "../channel/messages.js";
import type { Container, Refusal } from "../protocol/containers.js";
import type { ApiError } from "../protocol/errors.js";
import { errors } from "../protocol/errors.js";
import type { Claim } from "../sandbox/image-pool.js";
import { LINGER_MS } from "../sandbox/runtime.js";
import type { ContainerStore } from "../store/container-store.js";
import type { ContainerRow } from "../store/tables.js";
import { KeyedMutex, Mutex } from "../util/mutex.js";
import { MAX_TIMER_MS } from "../util/time.js";
import type { ContainerConfig } from "./config.js";
import { idleMsOf, onIdleOf, storedConfig, toContainerObject } from "./config.js";
import { RunningCalls } from "./running-calls.js";
import { SANDBOX, SandboxHandle } from "./sandbox-handle.js";
import type { ContainerState } from "./state.js";

/** The stored deadline may lag the true one by this much, which spares most commands a write. */
const STORE_ACTIVITY_EVERY_MS = 1000;
const MAX_NOTES = 5;

export interface RunningContainerDeps {
  store: ContainerStore;
  /** How long a sandbox must stay up without a server, if its container parks when idle. */
  minLingerMs: number;
  onLost(container: RunningContainer, reason: string | undefined): Promise<void>;
}

/** A container that this server owns: its state, its options and its idle deadline. */
export class RunningContainer {
  readonly [SANDBOX]: SandboxHandle;
  /** Fires when the container ends, parks or is handed over, with the error that says which. */
  readonly ended: AbortSignal;
  /** A persistent shell and each Python kernel take one call at a time. */
  readonly shellMutex = new Mutex();
  readonly kernelMutex = new KeyedMutex();
  /** Without it, two requests would both find a file missing, and the slower would overwrite the faster's work. */
  readonly inputsMutex = new Mutex();
  readonly calls = new RunningCalls();
  /** The first hosts that the proxy has refused since this server took the container on. */
  readonly refusals = new Map<string, Refusal>();
  /** Whether any request but the one that created it has asked for it. */
  wasOpened = false;
  /** Grows with each use, so that work which needs it to be unused can tell that it was not. */
  useCount = 0;

  private currentState: ContainerState = { type: "starting" };
  private currentConfig: ContainerConfig;
  private readonly ending = new AbortController();
  /** Two writes on two database connections could otherwise overtake each other. */
  private readonly saveMutex = new Mutex();
  private readonly notes = new Set<string>();
  private holders = 0;
  private storedActivityAt: number;
  private lingerSentAt = 0;

  constructor(
    private readonly currentRow: ContainerRow,
    claim: Claim,
    private readonly deps: RunningContainerDeps,
  ) {
    this[SANDBOX] = new SandboxHandle(claim, this, (reason) => deps.onLost(this, reason));
    this.currentConfig = storedConfig(currentRow);
    this.storedActivityAt = currentRow.last_active_at;
    this.ended = this.ending.signal;
    setMaxListeners(0, this.ended);
    // Whoever uses the sandbox is told if it fails to start.
    claim.started.then(() => this.moveTo({ type: "running" })).catch(() => {});
  }

  get id(): string {
    return this.currentRow.id;
  }

  get tenant(): string {
    return this.currentRow.tenant;
  }

  get row(): Readonly<ContainerRow> {
    return this.currentRow;
  }

  get config(): ContainerConfig {
    return this.currentConfig;
  }

  get state(): ContainerState {
    return this.currentState;
  }

  /** Whether its sandbox came ready from the pool. */
  get wasWarm(): boolean {
    return this[SANDBOX].claim.wasWarm ?? false;
  }

  get isHeld(): boolean {
    return this.holders > 0;
  }

  get isOverdue(): boolean {
    return !this.isHeld && !this.config.deadline && this.currentRow.expires_at <= Date.now();
  }

  get isPastDeadline(): boolean {
    return (this.config.deadline ?? Infinity) <= Date.now();
  }

  /** One in which nothing ran or was written is not worth keeping. */
  get parksWhenIdle(): boolean {
    return onIdleOf(this.config) === "park" && this[SANDBOX].claim.sandbox.isUsed;
  }

  get idleMs(): number {
    return idleMsOf(this.config);
  }

  toObject(): Container {
    return toContainerObject(this.currentRow);
  }

  /** Keeps a note for the result of the next command that ends. */
  addNote(note: string): void {
    if (this.notes.size < MAX_NOTES) this.notes.add(note);
  }

  takeNotes(): string[] {
    const notes = [...this.notes];
    this.notes.clear();
    return notes;
  }

  /** Keeps the container from expiring until the returned function is called. */
  hold(): () => void {
    this.holders++;
    this.useCount++;
    this.touch();
    return () => {
      this.holders--;
      this.touch();
    };
  }

  /** Waits until the container can run a command, and then holds it for as long as the work takes. */
  whenReady<Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> {
    return this[SANDBOX].use(signal, () => work());
  }

  /** Moves the idle deadline: here, in the store, and in the sandbox, which stops by itself a little after it. */
  touch(): void {
    if (this.ended.aborted) return;
    const now = Date.now();
    const activity = { last_active_at: now, expires_at: this.config.deadline ?? now + this.idleMs };
    Object.assign(this.currentRow, activity);

    if (now - this.storedActivityAt >= STORE_ACTIVITY_EVERY_MS) {
      this.storedActivityAt = now;
      // A full disk must not stop the command that would free it. The next touch tries again.
      this.deps.store.update(this.currentRow, activity).catch(() => {});
    }
    if (now - this.lingerSentAt >= LINGER_MS / 2) {
      this.lingerSentAt = now;
      this[SANDBOX].claim.started.then(() => this.status()).catch(() => {});
    }
  }

  /** Tells the store and the sandbox at once, after the idle time has changed. */
  renewDeadline(): Promise<void> {
    this.lingerSentAt = 0;
    this.touch();
    return this.updateRow({ expires_at: this.currentRow.expires_at });
  }

  /** Has it park or expire after this time, whether or not it is in use then. */
  async endAfter(ms: number): Promise<void> {
    await this.updateConfig({ deadline: Date.now() + ms, idleMinutes: ms / 60_000 });
    await this.renewDeadline();
  }

  /** Moves the idle deadline without counting as activity. */
  postpone(ms: number): void {
    this.currentRow.expires_at = Math.max(this.currentRow.expires_at, Date.now() + ms);
  }

  /** Asks the supervisor what it is running and using, and tells it how long to stay up without a server. */
  status(): Promise<SupervisorStatus> {
    const minMs = onIdleOf(this.config) === "park" ? this.deps.minLingerMs : 0;
    return this[SANDBOX].claim.sandbox.status(Math.min(Math.max(this.idleMs, minMs) + LINGER_MS, MAX_TIMER_MS));
  }

  /** The change takes effect at once. The promise resolves when it is stored. */
  updateConfig(changes: Partial<ContainerConfig>): Promise<void> {
    this.currentConfig = { ...this.currentConfig, ...changes };
    return this.updateRow({ config: JSON.stringify(this.currentConfig) });
  }

  async updateRow(changes: Partial<Pick<ContainerRow, "config" | "metadata" | "expires_at">>): Promise<void> {
    Object.assign(this.currentRow, changes);
    await this.saveMutex.run(() => this.deps.store.update(this.currentRow, changes));
  }

  /** Gives a container that has no session key this one. Throws if another container has it. */
  takeSession(session: string): Promise<boolean> {
    return this.saveMutex.run(async () => {
      if (this.currentRow.session !== null) return false;
      await this.deps.store.freeKey(this.tenant, { session });
      if (await this.deps.store.update(this.currentRow, { session })) this.currentRow.session = session;
      return this.currentRow.session !== null;
    });
  }

  /** Only `parking/` calls it, which also sees to the sandbox and the row. */
  markParked(): void {
    this.moveTo({ type: "parked" });
  }

  /** Lets go of the container without ending it. */
  detach(): void {
    this.moveTo({ type: "handed_over" });
  }

  end(reason: ApiError = errors.containerExpired()): void {
    this.moveTo({ type: "ended", reason });
  }

  private moveTo(next: ContainerState): void {
    if (this.ended.aborted) return;
    this.currentState = next;
    if (next.type === "ended") this.ending.abort(next.reason);
    if (next.type === "parked") this.ending.abort(errors.containerParked());
    if (next.type === "handed_over") this.ending.abort(errors.stopping());
  }
}
