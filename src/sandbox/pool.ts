import type { Logger } from "pino";
import { errors, messageOf } from "../protocol/errors.js";
import { briefly } from "../util/signals.js";
import { type Claim, Stock, type StockSizes } from "./image-pool.js";
import { Launcher } from "./launcher.js";
import { LINGER_MS, type Runtime, type SandboxSpec } from "./runtime.js";
import type { Sandbox } from "./sandbox.js";

export type { Claim };

export interface PoolOptions extends StockSizes {
  runtime: Runtime;
  serverId: string;
  log: Logger;
  /** What the warm sandboxes of the default image are. */
  spec: SandboxSpec;
  /** Other images that are kept warm. */
  images: string[];
}

const READY_PATIENCE_MS = 1000;
const CLOSE_PATIENCE_MS = 15_000;
/** A claim's first command goes before the work of replacing its sandbox. */
const REFILL_AFTER_MS = 50;
/** A start keeps about one core busy. Filling leaves the other half of them to running commands. */
const CORES_PER_START = 2;

/** A supervisor sizes its heap when it starts, and a large one would take too much of a small container. */
const LEAST_RESIZED_BYTES = 512 << 20;

const differences = (a: SandboxSpec, b: SandboxSpec) =>
  (Object.keys({ ...a, ...b }) as (keyof SandboxSpec)[]).filter((key) => a[key] !== b[key]);

/** Starts sandboxes, some of them ahead of need. Each is handed out once, and never comes back. */
export class Pool {
  readonly launcher: Launcher;
  private readonly stocks: [Stock, ...Stock[]];
  private mostStartsWhileFilling = 1;
  private refill: NodeJS.Timeout | undefined;
  private closed = false;
  /** Whether the default image is there and, if any are kept warm, a sandbox has started from it. */
  private isProven = false;

  constructor(private readonly options: PoolOptions) {
    const { spec, runtime, log } = options;
    const others = [...new Set(options.images)].filter((image) => image !== spec.image);
    this.stocks = [new Stock(spec, options), ...others.map((image) => new Stock({ ...spec, image }, options))];
    this.launcher = new Launcher(runtime, options.serverId, log);
  }

  get warmCounts(): { image: string; count: number }[] {
    return this.stocks.map(({ spec, warm }) => ({ image: spec.image, count: warm.length }));
  }

  /** Rejects with the reason while no sandbox could be had. */
  async checkReady(): Promise<void> {
    await this.options.runtime.describe();
    if (!this.isProven && this.options.size === 0) await briefly(this.prepareImage(), READY_PATIENCE_MS);
    if (!this.isProven) throw errors.notReady(this.stocks[0].lastFailure ?? "The default image is being prepared.");
  }

  claim(spec: SandboxSpec): Claim {
    const fitsHeap = spec.memoryBytes >= LEAST_RESIZED_BYTES;
    const changeable = !this.options.runtime.canResize ? [] : fitsHeap ? ["memoryBytes", "cpus"] : ["cpus"];
    const stock = this.stocks.find((stock) => differences(stock.spec, spec).every((key) => changeable.includes(key)));
    if (stock) this.remove(stock.drop((sandbox) => !sandbox.isConnected));
    const taken = stock?.take();
    const claim = taken ?? this.launcher.start(spec);
    claim.started.finally(() => this.fillSoon()).catch(() => {});
    return { ...claim, needsResize: stock && taken && differences(stock.spec, spec).length > 0 };
  }

  /** Replaces warm sandboxes that died or are out of date, and keeps the others from stopping by themselves. */
  maintain(): void {
    if (this.options.size === 0) return;
    for (const stock of this.stocks) {
      stock.isPaused = false;
      this.remove([...stock.drop((sandbox) => !sandbox.isConnected), ...stock.shrink()]);
      for (const sandbox of stock.warm) {
        if (Date.now() - sandbox.lastContactAt > LINGER_MS / 3) sandbox.status(LINGER_MS).catch(() => {});
      }
      if (stock.warm.length > 0) this.followImage(stock).catch(() => {});
    }
    this.fill();
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const stock of this.stocks) this.empty(stock);
    // One that still waits for its image is not on the engine yet.
    await briefly(this.launcher.settled(), CLOSE_PATIENCE_MS);
  }

  private fillSoon(): void {
    this.refill ??= setTimeout(() => {
      this.refill = undefined;
      this.fill();
    }, REFILL_AFTER_MS).unref();
  }

  /** Starts that somebody waits for count too, so a burst is served before the pool is. */
  private fill(): void {
    while (!this.closed && this.launcher.busyCount < this.mostStartsWhileFilling) {
      // An image that is still being built or pulled holds one place at most.
      const wanting = this.stocks.filter((stock) => stock.shortfall > 0 && (stock.imageId || stock.filling.size === 0));
      const [emptiest] = wanting.sort((a, b) => b.shortfall - a.shortfall);
      if (!emptiest) return;
      void this.addTo(emptiest);
    }
  }

  private async addTo(stock: Stock): Promise<void> {
    const { runtime } = this.options;
    const claim = this.launcher.start(stock.spec);
    stock.filling.add(claim);
    try {
      await claim.started;
      if (!stock.imageId) {
        stock.imageId = await runtime.prepare(stock.spec.image);
        this.mostStartsWhileFilling = Math.max(1, Math.floor((await runtime.describe()).cpus / CORES_PER_START));
      }
      // So that the first real command does not wait for the supervisor's code to be compiled.
      if (stock.filling.has(claim)) await claim.sandbox.runOwn("");
      if (stock.filling.delete(claim)) stock.add(claim.sandbox);
      this.isProven ||= stock === this.stocks[0];
    } catch (error) {
      // One that was claimed meanwhile may have failed only because its container was deleted.
      if (stock.filling.delete(claim)) {
        this.launcher.discard(claim);
        stock.isPaused = true;
        this.noteFailure(stock, error);
      }
    }
    this.fill();
  }

  /** A tag can be moved to another image, and whoever moved it expects the new one. */
  private async followImage(stock: Stock): Promise<void> {
    const imageId = await this.options.runtime.prepare(stock.spec.image);
    if (imageId === stock.imageId) return;
    stock.imageId = imageId;
    this.empty(stock);
    this.fill();
  }

  /** With no warm sandboxes this waits to be asked: whoever uses only other images needs no build of the default. */
  private async prepareImage(): Promise<void> {
    try {
      await this.options.runtime.prepare(this.options.spec.image);
      this.isProven = true;
    } catch (error) {
      this.noteFailure(this.stocks[0], error);
    }
  }

  private noteFailure(stock: Stock, error: unknown): void {
    if (messageOf(error) !== stock.lastFailure && !this.closed) this.options.log.warn(messageOf(error));
    stock.lastFailure = messageOf(error);
  }

  private empty(stock: Stock): void {
    for (const claim of stock.filling) this.launcher.discard(claim);
    stock.filling.clear();
    this.remove(stock.drop(() => true));
  }

  private remove(sandboxes: Sandbox[]): void {
    for (const sandbox of sandboxes) this.launcher.discard({ sandbox, started: Promise.resolve() });
  }
}
