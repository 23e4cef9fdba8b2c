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

/** A mutex for each key, which exists only while it has tasks. */
export class KeyedMutex {
  private readonly byKey = new Map<string, { mutex: Mutex; tasks: number }>();

  isBusy(key: string): boolean {
    return this.byKey.has(key);
  }

  run<Result>(key: string, task: () => Promise<Result>, signal?: AbortSignal): Promise<Result> {
    const entry = this.byKey.get(key) ?? { mutex: new Mutex(), tasks: 0 };
    this.byKey.set(key, entry);
    entry.tasks++;
    return entry.mutex.run(task, signal).finally(() => --entry.tasks === 0 && this.byKey.delete(key));
  }
}
