import type { Past } from "../../responses/input/past.js";

export interface Remembered {
  id: string;
  past: Past;
  bytes: number;
}

/**
 * The last unstored response of each lane, on all connections. A connection can stay idle for ever, so these have a
 * bound apart from that on requests. The oldest is forgotten first, and its client then sends its history again.
 */
export class RememberedResponses {
  private readonly byLane = new Map<object, Remembered>();
  private bytes = 0;

  constructor(private readonly maxBytes: number) {}

  get(lane: object): Remembered | undefined {
    return this.byLane.get(lane);
  }

  set(lane: object, response: Remembered): void {
    this.forget(lane);
    this.byLane.set(lane, response);
    this.bytes += response.bytes;
    for (const oldest of this.byLane.keys()) {
      if (this.bytes <= this.maxBytes || oldest === lane) return;
      this.forget(oldest);
    }
  }

  forget(lane: object): void {
    this.bytes -= this.byLane.get(lane)?.bytes ?? 0;
    this.byLane.delete(lane);
  }
}
