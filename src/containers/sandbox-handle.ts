import type { Claim } from "../sandbox/image-pool.js";
import { SandboxGone } from "../sandbox/runtime.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { unlessAborted } from "../util/signals.js";
import type { ContainerState } from "./state.js";

/** The key of a container's sandbox handle. Only `containers/` and `commands/` may import it. */
export const SANDBOX = Symbol("sandbox handle");

/** What the handle needs of its container. */
export interface SandboxOwner {
  readonly state: ContainerState;
  readonly ended: AbortSignal;
  hold(): () => void;
}

interface SetupStep {
  run(sandbox: Sandbox): Promise<void>;
  done?: Promise<void> | undefined;
}

/** The way to a container's sandbox. It waits until the sandbox is set up, and notices when it is gone. */
export class SandboxHandle {
  private readonly setupSteps = new Map<string, SetupStep>();

  constructor(
    readonly claim: Claim,
    private readonly owner: SandboxOwner,
    private readonly onLost: (reason: string | undefined) => Promise<void>,
  ) {}

  /** Does some work in the sandbox, once that is ready. The container does not expire meanwhile. */
  async use<Result>(signal: AbortSignal, work: (sandbox: Sandbox) => Promise<Result>): Promise<Result> {
    const release = this.owner.hold();
    try {
      return await this.inspect(signal, work);
    } finally {
      release();
    }
  }

  /** Like `use`, for the server's own work, which does not count as activity. */
  async inspect<Result>(signal: AbortSignal, work: (sandbox: Sandbox) => Promise<Result>): Promise<Result> {
    const { ended, state } = this.owner;
    try {
      signal.throwIfAborted();
      ended.throwIfAborted();
      const isReady = state.type === "running" && this.setupSteps.size === 0;
      if (!isReady) await unlessAborted(unlessAborted(this.setUp(), ended), signal);
      return await work(this.claim.sandbox);
    } catch (error) {
      return await this.handleError(error);
    }
  }

  /** Marks the container as lost if its sandbox is gone. Then throws the error, or why the container has ended. */
  async handleError(error: unknown): Promise<never> {
    const { ended } = this.owner;
    if (error instanceof SandboxGone && !ended.aborted) await this.onLost(error.message || undefined);
    throw ended.aborted ? ended.reason : error;
  }

  /** Adds a step that must succeed once before the sandbox is next used. It replaces a step of the same name. */
  addSetupStep(name: string, run: SetupStep["run"]): void {
    this.setupSteps.set(name, { run });
  }

  private async setUp(): Promise<void> {
    await this.claim.started;
    for (const [name, step] of this.setupSteps) {
      step.done ??= step.run(this.claim.sandbox).catch((error) => {
        step.done = undefined;
        throw error;
      });
      await step.done;
      if (this.setupSteps.get(name) === step) this.setupSteps.delete(name);
    }
  }
}
