import type { CommandRequest, StreamName } from "../../channel/messages.js";
import { waitAtMost } from "../../util/signals.js";
import { sum } from "../../util/sum.js";
import { Waiters } from "../../util/waiters.js";
import { effectiveLimits } from "../limits/cgroup.js";
import type { OutputHandler } from "./command-runner.js";

/** Output up to this size is kept without asking, so ordinary commands never wait. */
const FREE_BYTES = 256 << 10;
/** Kept output is held several times over on its way out, in the container's own memory. */
const SHARE_OF_MEMORY = 1 / 8;
const MAX_WAIT_MS = 10_000;
/** A server that has died reads nothing, which must not cost other commands their output. */
const MAX_SENDING_MS = MAX_WAIT_MS / 2;

/** One command's use of the budget. */
export interface OutputShare {
  /** Passes a piece of output on. A promise holds the command back until other commands have finished. */
  write: OutputHandler;
  /** Returns a note if output was dropped. */
  notes(): string[];
  /** Gives the share back once the output has been sent, since it takes memory until then. */
  close(sent: Promise<unknown>): void;
}

/**
 * Bounds the output that all running commands keep together. Each has a cap of its own, but many at once would run the
 * container out of memory, and lose every result.
 */
export class OutputBudget {
  /** The bytes that each large command keeps, in the order in which they became large. */
  private readonly kept = new Map<object, number>();
  private readonly waiters = new Waiters();

  open(
    { maxOutputLength, timeoutMs }: CommandRequest,
    onOutput: (stream: StreamName, bytes: Buffer) => void,
  ): OutputShare {
    const key = {};
    let written = 0;
    let waitLeftMs = timeoutMs / 2;
    let dropped: number | undefined;
    const waitForRoom = async () => {
      // A command is held back only while others keep finishing, and must not time out because of that.
      while (!this.hasRoom(key) && dropped === undefined) {
        const startedAt = Date.now();
        if (!(await this.waiters.wait(Math.min(MAX_WAIT_MS, waitLeftMs)))) dropped = 0;
        waitLeftMs -= Date.now() - startedAt;
      }
    };
    return {
      write: (stream, bytes) => {
        if (dropped !== undefined) {
          dropped += bytes.length;
          return undefined;
        }
        onOutput(stream, bytes);
        const wasGrowing = written < maxOutputLength;
        written += bytes.length;
        if (!wasGrowing || written <= FREE_BYTES) return undefined;
        this.kept.set(key, written);
        return this.hasRoom(key) ? undefined : waitForRoom();
      },
      close: async (sent) => {
        if (!this.kept.has(key)) return;
        await waitAtMost(sent, MAX_SENDING_MS);
        this.kept.delete(key);
        this.waiters.wake();
      },
      notes: () =>
        dropped
          ? [
              `The last ${dropped} bytes of output were dropped: other commands' output filled the container's memory (memory_limit).`,
            ]
          : [],
    };
  }

  /** The oldest always has room, so that one command can always finish. */
  private hasRoom(key: object): boolean {
    const [oldest] = this.kept.keys();
    const max = (effectiveLimits().memoryBytes ?? Infinity) * SHARE_OF_MEMORY;
    return key === oldest || !this.kept.has(key) || sum([...this.kept.values()]) <= max;
  }
}
