import { formatSize } from "../protocol/common.js";
import { type ApiError, errors } from "../protocol/errors.js";
import { unlessAborted } from "../protocol/signals.js";
import type { Settings } from "../settings/schema.js";

/** Holds the number of containers, and the sum of their memory limits, to the operator's bounds. */
export class Admission {
  private containers = 0;
  private memoryBytes = 0;
  private readonly waiting = new Set<() => void>();

  constructor(private readonly settings: Settings) {}

  /** Waits briefly for room, then refuses. Resolves with the function that gives the room back. */
  async admit(memoryBytes: number, signal: AbortSignal): Promise<() => void> {
    const giveUpAt = Date.now() + this.settings.admission_wait_ms;
    for (let refusal = this.refusal(memoryBytes); refusal; refusal = this.refusal(memoryBytes)) {
      if (Date.now() >= giveUpAt) throw refusal;
      await unlessAborted(this.nextRelease(giveUpAt - Date.now()), signal);
    }
    return this.occupy(memoryBytes);
  }

  /** For a container that exists already. */
  occupy(memoryBytes: number): () => void {
    this.containers++;
    this.memoryBytes += memoryBytes;
    return () => {
      this.containers--;
      this.memoryBytes -= memoryBytes;
      for (const wake of this.waiting) wake();
    };
  }

  private refusal(memoryBytes: number): ApiError | undefined {
    const { max_containers, memory_budget = Infinity } = this.settings;
    if (this.containers >= max_containers) return errors.atCapacity(`${max_containers} containers`, "max_containers");
    if (this.memoryBytes + memoryBytes <= memory_budget) return undefined;
    return errors.atCapacity(`${formatSize(memory_budget)} of container memory`, "memory_budget");
  }

  private nextRelease(withinMs: number): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.waiting.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, withinMs);
      this.waiting.add(wake);
    });
  }
}
