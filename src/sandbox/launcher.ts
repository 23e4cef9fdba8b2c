import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { randomHex, SERVER_ID_LENGTH } from "../protocol/ids.js";
import type { Claim } from "./image-pool.js";
import { type Runtime, SandboxGone, type SandboxSpec } from "./runtime.js";
import { Sandbox } from "./sandbox.js";

const SECOND_TRY_MS = 1000;

/** Returns the id of the server that started a sandbox. Until a container uses it, only that server may remove it. */
export const creatorServerId = (sandboxId: string): string => sandboxId.slice(0, SERVER_ID_LENGTH);

/** Starts and removes sandboxes, and knows which of those on the engine are this server's. */
export class Launcher {
  /** Every sandbox that was begun or adopted and is not yet removed, claimed or not. */
  private readonly known = new Set<string>();
  /** Each start that is under way, with its image. */
  private readonly starting = new Map<string, string>();
  private readonly startedImages = new Set<string>();
  private readonly removals = new Set<Promise<unknown>>();

  constructor(
    private readonly runtime: Runtime,
    private readonly serverId: string,
    private readonly log: Logger,
  ) {}

  /** The starts that keep the engine busy. An image's first may be waiting minutes for a build or a pull. */
  get busyCount(): number {
    return [...this.starting.values()].filter((image) => this.startedImages.has(image)).length;
  }

  knows(sandboxId: string): boolean {
    return this.known.has(sandboxId);
  }

  isStarting(sandboxId: string): boolean {
    return this.starting.has(sandboxId);
  }

  start(spec: SandboxSpec): Claim {
    // EKS gives one set of network rules to all pods whose names agree up to the last hyphen.
    const suffix = spec.isOutsideNetworkPolicy ? "-open" : "";
    const sandbox = new Sandbox(this.runtime, this.serverId + randomHex(24) + suffix);
    return this.track(sandbox, spec, this.create(sandbox, spec));
  }

  /** Takes over a sandbox of an earlier server. With `spec`, the sandbox is created if that server had not done so. */
  adopt(sandboxId: string, spec?: SandboxSpec): Claim {
    const sandbox = new Sandbox(this.runtime, sandboxId);
    sandbox.markUsed();
    this.known.add(sandboxId);
    if (!spec) return { sandbox, started: Promise.resolve() };
    // Only a missing sandbox is handled here; other failures are left to its first use. The second try covers a create
    // that the engine was still working on.
    const connect = () =>
      sandbox.connect().catch((error) => (error instanceof SandboxGone ? this.create(sandbox, spec) : undefined));
    return this.track(
      sandbox,
      spec,
      connect().catch(() => sleep(SECOND_TRY_MS).then(connect)),
    );
  }

  private async create(sandbox: Sandbox, spec: SandboxSpec): Promise<void> {
    await this.runtime.create(sandbox.id, spec);
    await sandbox.connect();
  }

  private track(sandbox: Sandbox, { image }: SandboxSpec, starting: Promise<void>): Claim {
    this.known.add(sandbox.id);
    this.starting.set(sandbox.id, image);
    const started = starting.finally(() => this.starting.delete(sandbox.id));
    started.then(
      () => this.startedImages.add(image),
      // A disconnected sandbox is already being removed, or now belongs to a peer.
      () => sandbox.isDisconnected || this.discard({ sandbox, started }),
    );
    return { sandbox, started };
  }

  /** Does not wait for the engine. If the engine fails, the sandbox is an orphan that a later sweep finds. */
  discard({ sandbox, started }: Claim): void {
    sandbox.disconnect();
    const removal = started
      .catch(() => {})
      .then(() => this.runtime.remove(sandbox.id))
      .catch((err) => this.log.debug({ err }, "a sandbox is left for the sweeper"))
      .finally(() => {
        this.known.delete(sandbox.id);
        this.removals.delete(removal);
      });
    this.removals.add(removal);
  }

  /** Lets go of a sandbox that stays on the engine. A sweep removes it once no container needs it. */
  forget({ sandbox }: Claim): void {
    sandbox.disconnect();
    this.known.delete(sandbox.id);
  }

  async settled(): Promise<void> {
    while (this.removals.size > 0) await Promise.all(this.removals);
  }
}
