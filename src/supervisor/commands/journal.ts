import { constants, openSync, readFileSync, writeSync } from "node:fs";

const SLOT_BYTES = 64;
const FIRST_SLOTS = 256;

/**
 * The ids of the commands that were started and not yet acknowledged, on disk, so that a restarted supervisor does not
 * run one again. Slots are overwritten in place, which still works when the disk is full.
 */
export class Journal {
  private readonly file: number;
  private readonly slots = new Map<string, number>();
  private readonly free: number[] = [];

  constructor(path: string) {
    this.file = openSync(path, constants.O_RDWR | constants.O_CREAT, 0o600);
    const content = readFileSync(this.file, "latin1");
    if (!content) writeSync(this.file, " ".repeat(FIRST_SLOTS * SLOT_BYTES), 0);
    for (let slot = 0; slot < Math.max(FIRST_SLOTS, content.length / SLOT_BYTES); slot++) {
      const id = content.slice(slot * SLOT_BYTES, (slot + 1) * SLOT_BYTES).trim();
      if (id) this.slots.set(id, slot);
      else this.free.push(slot);
    }
  }

  has(id: string): boolean {
    return this.slots.has(id);
  }

  add(id: string): void {
    const slot = this.free.pop() ?? this.slots.size;
    this.write(slot, id);
    this.slots.set(id, slot);
  }

  remove(id: string): void {
    const slot = this.slots.get(id);
    if (slot === undefined) return;
    this.slots.delete(id);
    this.free.push(slot);
    this.write(slot, "");
  }

  private write(slot: number, id: string): void {
    writeSync(this.file, id.padEnd(SLOT_BYTES), slot * SLOT_BYTES);
  }
}
