import type { Logger } from "pino";
import { errors } from "../protocol/errors.js";
import { messageOf } from "../util/errors.js";
import { waitAtMost } from "../util/signals.js";
import { type Claim, ImagePool, type ImagePoolSizes } from "./image-pool.js";
import { Launcher } from "./launcher.js";
import { LINGER_MS, type Runtime, type SandboxSpec } from "./runtime.js";
import type { Sandbox } from "./sandbox.js";

export type { Claim };

export interface PoolOptions extends ImagePoolSizes {
  runtime: Runtime;
  serverId: string;
  log: Logger;
  /** What the warm sandboxes of the default image are. */
  spec: SandboxSpec;
  /** Other images that are kept warm. */
  images: string[];
}

const READY_TIMEOUT_MS = 1000;
const CLOSE_TIMEOUT_MS = 15_000;
/** Refilling waits this long, so that a claim's first command does not compete with it. */
const REFILL_AFTER_MS = 50;
/** A start keeps about one core busy. Filling leaves the other half of them to running commands. */
const CORES_PER_START = 2;

/** A supervisor sizes its heap when it starts, and a large one would take too much of a small container. */
export const MIN_RESIZED_BYTES = 512 << 20;

const differences = (a: SandboxSpec, b: SandboxSpec) =>
  (Object.keys({ ...a, ...b }) as (keyof SandboxSpec)[]).filter((key) => a[key] !== b[key]);

/** Starts sandboxes, some of them ahead of need. Each is handed out once, and never comes back. */
export class Pool {
  readonly launcher: Launcher;
  private readonly imagePools: [ImagePool, ...ImagePool[]];
  private maxStartsWhileFilling = 1;
  private canResize = false;
  private refill: NodeJS.Timeout | undefined;
  private closed = false;
  /** Whether the default image is there and, if any are kept warm, a sandbox has started from it. */
  private isReady = false;

  constructor(private readonly options: PoolOptions) {
    const { spec, runtime, log } = options;
    const others = [...new Set(options.images)].filter((image) => image !== spec.image);
    this.imagePools = [
      new ImagePool(spec, options),
      ...others.map((image) => new ImagePool({ ...spec, image }, options)),
    ];
    this.launcher = new Launcher(runtime, options.serverId, log);
  }

  get warmCounts(): { image: string; count: number }[] {
    return this.imagePools.map(({ spec, warm }) => ({ image: spec.image, count: warm.length }));
  }

  /** Rejects with the reason while no sandbox could be had. */
  async checkReady(): Promise<void> {
    await this.options.runtime.describe();
    if (!this.isReady && this.options.size === 0) await waitAtMost(this.prepareImage(), READY_TIMEOUT_MS);
    if (!this.isReady) throw errors.notReady(this.imagePools[0].lastFailure ?? "The default image is being prepared.");
  }

  claim(spec: SandboxSpec): Claim {
    const fitsHeap = spec.memoryBytes >= MIN_RESIZED_BYTES;
    const changeable = !this.canResize ? [] : fitsHeap ? ["memoryBytes", "cpus"] : ["cpus"];
    const imagePool = this.imagePools.find((imagePool) =>
      differences(imagePool.spec, spec).every((key) => changeable.includes(key)),
    );
    if (imagePool) this.remove(imagePool.drop((sandbox) => !sandbox.isConnected));
    const taken = imagePool?.take();
    const claim = taken ?? this.launcher.start(spec);
    claim.started.finally(() => this.fillSoon()).catch(() => {});
    return { ...claim, needsResize: imagePool && taken && differences(imagePool.spec, spec).length > 0 };
  }

  /** Replaces warm sandboxes that died or are out of date, and keeps the others from stopping by themselves. */
  maintain(): void {
    if (this.options.size === 0) return;
    for (const imagePool of this.imagePools) {
      imagePool.isPaused = false;
      this.remove([...imagePool.drop((sandbox) => !sandbox.isConnected), ...imagePool.shrink()]);
      for (const sandbox of imagePool.warm) {
        if (Date.now() - sandbox.lastContactAt > LINGER_MS / 3) sandbox.status(LINGER_MS).catch(() => {});
      }
      if (imagePool.warm.length > 0) this.followImage(imagePool).catch(() => {});
    }
    this.fill();
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const imagePool of this.imagePools) this.empty(imagePool);
    // The wait is bounded, because a sandbox may still be waiting for its image to be built.
    await waitAtMost(this.launcher.settled(), CLOSE_TIMEOUT_MS);
  }

  private fillSoon(): void {
    this.refill ??= setTimeout(() => {
      this.refill = undefined;
      this.fill();
    }, REFILL_AFTER_MS).unref();
  }

  /** Starts sandboxes for the pool. Starts for waiting requests count towards the limit, so a burst is served first. */
  private fill(): void {
    while (!this.closed && this.launcher.busyCount < this.maxStartsWhileFilling) {
      // An image that is still being built or pulled holds one place at most.
      const wanting = this.imagePools.filter(
        (imagePool) => imagePool.shortfall > 0 && (imagePool.imageId || imagePool.filling.size === 0),
      );
      const [emptiest] = wanting.sort((a, b) => b.shortfall - a.shortfall);
      if (!emptiest) return;
      void this.addTo(emptiest);
    }
  }

  private async addTo(imagePool: ImagePool): Promise<void> {
    const { runtime } = this.options;
    const claim = this.launcher.start(imagePool.spec);
    imagePool.filling.add(claim);
    try {
      [this.canResize] = await Promise.all([runtime.canResize(), claim.started]);
      if (!imagePool.imageId) {
        imagePool.imageId = await runtime.prepare(imagePool.spec.image);
        this.maxStartsWhileFilling = Math.max(1, Math.floor((await runtime.describe()).cpus / CORES_PER_START));
      }
      // Run an empty command, so that the first real one does not wait for the supervisor's code to be compiled.
      if (imagePool.filling.has(claim)) await claim.sandbox.runOwn("");
      if (imagePool.filling.delete(claim)) imagePool.add(claim.sandbox);
      this.isReady ||= imagePool === this.imagePools[0];
    } catch (error) {
      // One that was claimed meanwhile may have failed only because its container was deleted.
      if (imagePool.filling.delete(claim)) {
        this.launcher.discard(claim);
        imagePool.isPaused = true;
        this.noteFailure(imagePool, error);
      }
    }
    this.fill();
  }

  /** A tag can be moved to another image, and whoever moved it expects the new one. */
  private async followImage(imagePool: ImagePool): Promise<void> {
    const imageId = await this.options.runtime.prepare(imagePool.spec.image);
    if (imageId === imagePool.imageId) return;
    imagePool.imageId = imageId;
    this.empty(imagePool);
    this.fill();
  }

  /**
   * Prepares the default image when no pool does. It runs only on request, since a user of other images does not need
   * that build.
   */
  private async prepareImage(): Promise<void> {
    try {
      await this.options.runtime.prepare(this.options.spec.image);
      this.isReady = true;
    } catch (error) {
      this.noteFailure(this.imagePools[0], error);
    }
  }

  private noteFailure(imagePool: ImagePool, error: unknown): void {
    if (messageOf(error) !== imagePool.lastFailure && !this.closed) this.options.log.warn(messageOf(error));
    imagePool.lastFailure = messageOf(error);
  }

  private empty(imagePool: ImagePool): void {
    for (const claim of imagePool.filling) this.launcher.discard(claim);
    imagePool.filling.clear();
    this.remove(imagePool.drop(() => true));
  }

  private remove(sandboxes: Sandbox[]): void {
    for (const sandbox of sandboxes) this.launcher.discard({ sandbox, started: Promise.resolve() });
  }
}
