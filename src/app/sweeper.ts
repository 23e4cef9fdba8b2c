import type { Logger } from "pino";
import { toApiError } from "../protocol/errors.js";

/** `signal` fires when the server stops. */
export type Job = (signal: AbortSignal) => unknown;

/** Runs background jobs now and at an interval. A slow job is not started twice, and delays no other job. */
export class Sweeper {
  private readonly busy = new Map<string, Promise<void>>();
  private readonly stopping = new AbortController();
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly jobs: Record<string, Job>,
    intervalMs: number,
    private readonly log: Logger,
  ) {
    this.timer = setInterval(() => this.sweep(), intervalMs);
    this.sweep();
  }

  unref(): void {
    this.timer.unref();
  }

  async stop(): Promise<void> {
    clearInterval(this.timer);
    this.stopping.abort();
    await Promise.all(this.busy.values());
  }

  private sweep(): void {
    for (const [name, job] of Object.entries(this.jobs)) {
      if (this.busy.has(name)) continue;
      const work = Promise.resolve()
        .then(() => job(this.stopping.signal))
        .then(
          () => {},
          (thrown) => {
            const { cause, message, code } = toApiError(thrown);
            this.log.warn({ job: name, err: code === "internal_error" ? cause : undefined }, message);
          },
        );
      this.busy.set(
        name,
        work.finally(() => this.busy.delete(name)),
      );
    }
  }
}
