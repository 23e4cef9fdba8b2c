import { getHeapStatistics } from "node:v8";
import { formatSize } from "../protocol/common.js";
import { errors } from "../protocol/errors.js";
import type { Settings } from "../settings/schema.js";
import { Waiters } from "../util/waiters.js";

/** Ordinary requests stay under this size. They have a pool of their own, which larger ones cannot use up. */
export const SMALL_REQUEST_BYTES = 4 << 20;
/** A request of this size is never made to wait, so that lists, cancellations and short commands always get through. */
const TINY_REQUEST_BYTES = 256 << 10;
/** Data is held several times over while it is parsed, stored and sent, and there are two pools. */
const SHARE_OF_HEAP = 1 / 8;
/** Work that has begun is worth a longer wait than a request that can be sent again. */
export const RUNNING_WORK_WAIT_MS = 30_000;

const poolFor = (bytes: number) => (bytes <= SMALL_REQUEST_BYTES ? "small" : "large");

/** Bounds the data that all requests hold in memory at once: bodies, history, answers of models and output of commands. */
export class MemoryBudget {
  readonly used = { small: 0, large: 0 };
  readonly capacity: number;
  /** The part of `used` that is held by requests which are waiting for more. */
  private readonly waiting = { small: 0, large: 0 };
  private readonly waitMs: number;
  private readonly waiters = new Waiters();

  constructor({ request_memory, admission_wait_ms }: Pick<Settings, "request_memory" | "admission_wait_ms">) {
    this.capacity = request_memory ?? Math.round(getHeapStatistics().heap_size_limit * SHARE_OF_HEAP);
    this.waitMs = admission_wait_ms;
  }

  /** Begins one request's reservation, which is empty. The caller must release it. */
  reserve(): Reservation {
    return new Reservation(this);
  }

  /** Changes a reservation's size, if there is room. A request that is alone in its pool always has room. */
  resize(from: number, to: number): boolean {
    const others = this.used[poolFor(to)] - (poolFor(from) === poolFor(to) ? from : 0);
    if (to > from && to > TINY_REQUEST_BYTES && others > 0 && others + to > this.capacity) return false;
    this.used[poolFor(from)] -= from;
    this.used[poolFor(to)] += to;
    if (to < from || poolFor(to) !== poolFor(from)) this.waiters.wake();
    return true;
  }

  async waitForRoom(reservation: Reservation, bytes: number, waitMs = this.waitMs): Promise<void> {
    const giveUpAt = Date.now() + waitMs;
    while (!reservation.tryAdd(bytes)) {
      if (reservation.isReleased) throw errors.cancelled();
      const held = reservation.bytes;
      const blocked = this.waiting[poolFor(held + bytes)];
      // Requests that each wait for the others' memory would all wait in vain, so the last to arrive gives way at once.
      const isDeadlock =
        poolFor(held) === poolFor(held + bytes) && blocked > 0 && blocked + held + bytes > this.capacity;
      if (isDeadlock || Date.now() >= giveUpAt) throw errors.outOfRequestMemory(formatSize(this.capacity));
      this.waiting[poolFor(held)] += held;
      await this.waiters.wait(giveUpAt - Date.now());
      this.waiting[poolFor(held)] -= held;
    }
  }
}

/** The part of the budget that one request holds. */
export class Reservation {
  bytes = 0;
  private holders = 1;

  constructor(private readonly budget: MemoryBudget) {}

  get isReleased(): boolean {
    return this.holders === 0;
  }

  /** Returns whether there was room. A request that has ended has none. */
  tryAdd(bytes: number): boolean {
    if (this.isReleased) return bytes <= 0;
    if (!this.budget.resize(this.bytes, this.bytes + bytes)) return false;
    this.bytes += bytes;
    return true;
  }

  /** Waits for room, and rejects with a 429 if none comes. */
  add(bytes: number, waitMs?: number): Promise<void> {
    return this.budget.waitForRoom(this, bytes, waitMs);
  }

  subtract(bytes: number): void {
    this.tryAdd(-bytes);
  }

  /** For work that outlives its request, such as a background response. It needs a `release` of its own. */
  share(): this {
    if (this.holders > 0) this.holders++;
    return this;
  }

  release(): void {
    if (this.holders === 1) this.subtract(this.bytes);
    if (this.holders > 0) this.holders--;
  }
}
