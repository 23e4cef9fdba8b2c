import type { Logger } from "pino";
import { errors, messageOf } from "../protocol/errors.js";
import { randomHex } from "../protocol/ids.js";
import { briefly } from "../protocol/signals.js";
import { LINGER_MS, type Runtime, type SandboxSpec } from "./runtime.js";
import { Sandbox } from "./sandbox.js";

export interface Claim {
  sandbox: Sandbox;
  /** Settles when the sandbox can run a command. One that fails to start is removed. */
  started: Promise<void>;
}

export interface PoolOptions {
  runtime: Runtime;
  log: Logger;
  /** What the warm sandboxes are. */
  spec: SandboxSpec;
  size: number;
}

const READY_PATIENCE_MS = 1000;
const CLOSE_PATIENCE_MS = 15_000;

const sameSpec = (a: SandboxSpec, b: SandboxSpec): boolean =>
  (Object.keys(a) as (keyof SandboxSpec)[]).every((key) => a[key] === b[key]);

/** Starts sandboxes, some of them ahead of need. Each is handed out once, and never comes back. */
export class Pool {
  /** Every sandbox that this pool has begun or adopted and not yet removed, claimed or not. */
  private readonly known = new Set<string>();
  private readonly starting = new Set<string>();
  private readonly warm: Sandbox[] = [];
  private readonly pending = new Set<Promise<unknown>>();
  private filling: Claim | undefined;
  private closed = false;
  /** Whether the image is there and, if any are kept warm, a sandbox has started from it. */
  private isProven = false;
  private lastFailure: string | undefined;

  constructor(private readonly options: PoolOptions) {}

  /** Rejects with the reason while no sandbox could be had. */
  async checkReady(): Promise<void> {
    await this.options.runtime.describe();
    if (!this.isProven && this.options.size === 0) await briefly(this.prepareImage(), READY_PATIENCE_MS);
    if (!this.isProven) throw errors.notReady(this.lastFailure ?? "The default image is being prepared.");
  }

  knows(sandboxId: string): boolean {
    return this.known.has(sandboxId);
  }

  isStarting(sandboxId: string): boolean {
    return this.starting.has(sandboxId);
  }

  claim(spec: SandboxSpec): Claim {
    if (!sameSpec(spec, this.options.spec)) return this.start(spec);
    this.dropDead();
    const sandbox = this.warm.shift();
    const claim = sandbox ? { sandbox, started: Promise.resolve() } : (this.takeFilling() ?? this.start(spec));
    claim.started.then(() => setImmediate(() => this.fill())).catch(() => {});
    return claim;
  }

  /** Takes over a sandbox that an earlier server started. */
  adopt(sandboxId: string): Claim {
    this.known.add(sandboxId);
    return { sandbox: new Sandbox(this.options.runtime, sandboxId), started: Promise.resolve() };
  }

  /** Does not wait for the engine. If the engine fails, the sandbox is an orphan that a later sweep finds. */
  discard({ sandbox, started }: Claim): void {
    sandbox.disconnect();
    this.track(started.catch(() => {}).then(() => this.remove(sandbox)));
  }

  /** Replaces warm sandboxes that died, and keeps the others from stopping by themselves. */
  maintain(): void {
    this.dropDead();
    for (const sandbox of this.warm) {
      if (Date.now() - sandbox.lastContactAt > LINGER_MS / 3) sandbox.status(LINGER_MS).catch(() => {});
    }
    this.fill();
  }

  async close(): Promise<void> {
    this.closed = true;
    const filling = this.takeFilling();
    if (filling) this.discard(filling);
    for (const sandbox of this.warm.splice(0)) this.track(this.remove(sandbox));
    // One that still waits for its image is not on the engine yet.
    await briefly(this.settled(), CLOSE_PATIENCE_MS);
  }

  /** One at a time, so that filling does not starve running commands. */
  private fill(): void {
    if (this.closed || this.filling || this.warm.length >= this.options.size) return;
    const claim = this.start(this.options.spec);
    this.filling = claim;
    claim.started.then(
      () => {
        if (this.filling !== claim) return;
        this.filling = undefined;
        this.isProven = true;
        this.warm.push(claim.sandbox);
        this.fill();
      },
      (error) => {
        if (this.filling !== claim) return;
        this.filling = undefined;
        this.noteFailure(error);
      },
    );
  }

  /** With no warm sandboxes this waits to be asked: whoever uses only other images needs no build of the default. */
  private prepareImage(): Promise<void> {
    const { runtime, spec } = this.options;
    return runtime.prepare(spec.image).then(
      () => {
        this.isProven = true;
      },
      (error) => this.noteFailure(error),
    );
  }

  private noteFailure(error: unknown): void {
    if (messageOf(error) !== this.lastFailure && !this.closed) this.options.log.warn(messageOf(error));
    this.lastFailure = messageOf(error);
  }

  private takeFilling(): Claim | undefined {
    const claim = this.filling;
    this.filling = undefined;
    return claim;
  }

  private start(spec: SandboxSpec): Claim {
    const { runtime } = this.options;
    const sandbox = new Sandbox(runtime, randomHex(24));
    this.known.add(sandbox.id);
    const started = runtime.create(sandbox.id, spec).then(() => sandbox.connect());
    this.starting.add(sandbox.id);
    started.catch(() => this.track(this.remove(sandbox))).finally(() => this.starting.delete(sandbox.id));
    return { sandbox, started };
  }

  private dropDead(): void {
    for (const sandbox of this.warm.splice(0)) {
      if (sandbox.isConnected) this.warm.push(sandbox);
      else this.track(this.remove(sandbox));
    }
  }

  private async remove(sandbox: Sandbox): Promise<void> {
    await sandbox.remove().catch((err) => this.options.log.debug({ err }, "a sandbox is left for the sweeper"));
    this.known.delete(sandbox.id);
  }

  private async settled(): Promise<void> {
    while (this.pending.size > 0) await Promise.allSettled(this.pending);
  }

  private track(work: Promise<unknown>): void {
    this.pending.add(work);
    work.finally(() => this.pending.delete(work));
  }
}
