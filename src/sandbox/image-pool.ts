import type { SandboxSpec } from "./runtime.js";
import type { Sandbox } from "./sandbox.js";

export interface Claim {
  sandbox: Sandbox;
  /** Settles when the sandbox can run a command. One that fails to start is removed. */
  started: Promise<void>;
  /** Whether it was ready when it was claimed. */
  wasWarm?: boolean;
  /** It was started with the pool's memory and CPUs, and must be given its own before it is used. */
  needsResize?: boolean | undefined;
}

export interface ImagePoolSizes {
  size: number;
  /** How far a burst may grow it. */
  maxSize: number;
  /** After each such time with no burst, half of the growth is given back. */
  cooldownMs: number;
}

/** The unclaimed sandboxes of one image, and how many of them there should be. */
export class ImagePool {
  readonly filling = new Set<Claim>();
  /** The content that the image's name stood for when it was last looked up. */
  imageId: string | undefined;
  lastFailure: string | undefined;
  /** Set by a failure, so that a broken image is tried once in each sweep. */
  isPaused = false;
  private ready: Sandbox[] = [];
  private growth = 0;
  private ranOutAt = 0;

  constructor(
    readonly spec: SandboxSpec,
    private readonly sizes: ImagePoolSizes,
  ) {}

  get warm(): readonly Sandbox[] {
    return this.ready;
  }

  get shortfall(): number {
    return this.isPaused ? 0 : this.target - this.ready.length - this.filling.size;
  }

  private get target(): number {
    return this.sizes.size + this.growth;
  }

  add(sandbox: Sandbox): void {
    this.ready.push(sandbox);
  }

  /**
   * Takes a warm sandbox, or else the one that has been starting longest. Each claim that finds none warm grows the
   * pool by one.
   */
  take(): Claim | undefined {
    const sandbox = this.ready.shift();
    if (this.ready.length === 0) this.ranOutAt = Date.now();
    if (sandbox) return { sandbox, started: Promise.resolve(), wasWarm: true };

    if (this.target < this.sizes.maxSize) this.growth++;
    const [oldest] = this.filling;
    if (oldest) this.filling.delete(oldest);
    return oldest;
  }

  /** Takes out the warm sandboxes that match, for removal. */
  drop(matches: (sandbox: Sandbox, index: number) => boolean): Sandbox[] {
    const dropped = this.ready.filter(matches);
    this.ready = this.ready.filter((sandbox) => !dropped.includes(sandbox));
    return dropped;
  }

  /** Takes out the sandboxes that are no longer needed after a burst. */
  shrink(): Sandbox[] {
    if (Date.now() - this.ranOutAt >= this.sizes.cooldownMs) {
      this.growth = Math.floor(this.growth / 2);
      this.ranOutAt = Date.now();
    }
    return this.drop((_, index) => index >= this.target);
  }
}
