import { unlessAborted } from "./signals.js";

/** Runs tasks one at a time, in the order in which they were given. */
export class Mutex {
  private last: Promise<void> = Promise.resolve();

  /** If the signal fires while the task waits, the task never runs. Later tasks still wait for the earlier ones. */
  run<Result>(task: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const earlier = this.last;
    const result = (signal ? unlessAborted(earlier, signal) : earlier).then(task);
    this.last = Promise.allSettled([earlier, result]).then(() => {});
    return result;
  }
}
