import { constants, existsSync, openSync, readFileSync, statfsSync, statSync, writeFileSync, writeSync } from "node:fs";
import type { SupervisorConfig } from "../../channel/messages.js";
import { attempt, errnoError } from "../errors.js";
import { isRelay, killProcesses, processIds } from "../process-tree.js";
import { bytesWritten } from "./disk-usage.js";

const BUSY_POLL_MS = 200;
const IDLE_POLL_MS = 2000;

/** How much a sandbox may still write once it is over the limit, so that it can clean up. */
const SLACK_BYTES = 8 << 20;

/** Over the limit, files are held to this many of `ulimit`'s blocks, which is at most 1 MiB. */
const BLOCKS_WHEN_OVER = 1024;

/** A sandbox that goes on writing, and never gets back under the limit, is given up. */
const MAX_BREACHES_IN_A_ROW = 4;

/** Deletions by neighbours can hide growth from the cheap check, so a minute of commands is measured anyway. */
const MAX_BUSY_POLLS_UNMEASURED = 60_000 / BUSY_POLL_MS;

const birthFile = ({ stateDir }: SupervisorConfig): string => `${stateDir}/born`;

/** What outlives a restart, or each wake of a parked container would bring a new allowance. */
interface Tally {
  usageUpperBound: number;
  ceiling: number;
  breachesInARow: number;
}

const TALLY_BYTES = 200;
const tallyFile = ({ stateDir }: SupervisorConfig): string => `${stateDir}/disk.json`;

export const isRestart = (config: SupervisorConfig): boolean => existsSync(birthFile(config));

/**
 * Holds the disk limit where the engine has no quota. Measuring means a walk over the sandbox, so it waits until the
 * disk underneath, which all sandboxes share, has grown by enough that this one could be over.
 */
export class DiskWatch {
  /** Counts the times that the limit was enforced. */
  breaches = 0;
  private readonly bornMs: number;
  private ceiling: number;
  private usageUpperBound: number;
  private lastUsed = usedOnDisk();
  private busyPollsUnmeasured = 0;
  private breachesInARow: number;
  private readonly startedOverLimit: boolean;
  private readonly tallyDescriptor: number;
  private measuring = Promise.resolve();
  private nextMeasure: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly config: SupervisorConfig,
    private readonly isBusy: () => boolean,
  ) {
    if (!isRestart(config)) writeFileSync(birthFile(config), "");
    // What a background job wrote just before a restart is in no count yet. The first command need not wait for that.
    else if (config.toolsDir) setTimeout(() => this.measure(), BUSY_POLL_MS);
    this.bornMs = statSync(birthFile(config)).ctimeMs;
    const saved: Tally | undefined = attempt(() => JSON.parse(readFileSync(tallyFile(config), "utf8")));
    this.usageUpperBound = saved?.usageUpperBound ?? 0;
    this.ceiling = saved?.ceiling ?? config.diskLimitBytes;
    this.breachesInARow = saved?.breachesInARow ?? 0;
    this.startedOverLimit = this.breachesInARow > 0;
    this.tallyDescriptor = openSync(tallyFile(config), constants.O_WRONLY | constants.O_CREAT, 0o600);
    this.saveTally();
    this.schedule();
  }

  get fileBlocks(): number | "unlimited" | undefined {
    if (this.breachesInARow > 0) return BLOCKS_WHEN_OVER;
    return this.breaches > 0 || this.startedOverLimit ? "unlimited" : undefined;
  }

  get isExhausted(): boolean {
    return this.breachesInARow >= MAX_BREACHES_IN_A_ROW;
  }

  /** Killing processes does not stop an upload, so an upload asks this as it goes. */
  async assertRoom(): Promise<void> {
    await this.check();
    if (this.breachesInARow > 0) throw errnoError("ENOSPC", "the disk limit (max_disk) is used up");
  }

  /** Call when a command starts, to poll at the faster rate. */
  schedule(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.poll(), this.isBusy() ? BUSY_POLL_MS : IDLE_POLL_MS);
  }

  /** Call when a command has ended. Resolves at once unless the sandbox could be over its limit. */
  async check(): Promise<void> {
    // Whoever is over the limit may just have cleaned up.
    if (this.couldBeOver() || this.breachesInARow > 0) await this.measure();
  }

  private async poll(): Promise<void> {
    const isOverdue = this.isBusy() && ++this.busyPollsUnmeasured > MAX_BUSY_POLLS_UNMEASURED;
    if (this.couldBeOver() || (isOverdue && this.config.toolsDir)) await this.measure();
    this.schedule();
  }

  private couldBeOver(): boolean {
    // Outside a container there is no sandbox to measure, and the processes are not ours to kill.
    if (!this.config.toolsDir) return false;
    const used = usedOnDisk();
    if (used > this.lastUsed) {
      this.usageUpperBound += used - this.lastUsed;
      this.saveTally();
    }
    this.lastUsed = used;
    return this.usageUpperBound > this.ceiling;
  }

  /** Measurements run one at a time, and the one that a caller waits for begins after its call. */
  private measure(): Promise<void> {
    this.nextMeasure ??= this.measuring.then(() => {
      this.nextMeasure = undefined;
      this.measuring = this.enforce().catch(() => {});
      return this.measuring;
    });
    return this.nextMeasure;
  }

  private async enforce(): Promise<void> {
    const limit = this.config.diskLimitBytes;
    this.usageUpperBound = await bytesWritten(this.config, this.bornMs);
    this.busyPollsUnmeasured = 0;
    if (this.usageUpperBound > this.ceiling) {
      this.breaches++;
      this.breachesInARow++;
      await killProcesses(() => processIds().filter((pid) => !isRelay(this.config, pid)));
      this.usageUpperBound = await bytesWritten(this.config, this.bornMs);
      this.ceiling = Number.POSITIVE_INFINITY;
    }
    if (this.usageUpperBound <= limit) this.breachesInARow = 0;
    this.ceiling = this.usageUpperBound > limit ? Math.min(this.ceiling, this.usageUpperBound + SLACK_BYTES) : limit;
    this.saveTally();
  }

  /** It is overwritten in place, which still works when the disk is full. */
  private saveTally(): void {
    const { usageUpperBound, ceiling, breachesInARow } = this;
    const tally: Tally = { usageUpperBound, ceiling, breachesInARow };
    attempt(() => writeSync(this.tallyDescriptor, JSON.stringify(tally).padEnd(TALLY_BYTES), 0));
  }
}

function usedOnDisk(): number {
  const disk = attempt(() => statfsSync("/"));
  return disk ? (disk.blocks - disk.bfree) * disk.bsize : 0;
}
