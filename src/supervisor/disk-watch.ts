import { statfsSync, statSync, writeFileSync } from "node:fs";
import type { SupervisorConfig } from "../protocol/channel.js";
import { bytesWritten } from "./disk-usage.js";
import { attempt } from "./errors.js";
import { killProcesses, processIds } from "./processes.js";

const BUSY_POLL_MS = 200;
const IDLE_POLL_MS = 2000;

/** How much a sandbox may still write once it is over the limit, so that it can clean up. */
const SLACK_BYTES = 8 << 20;

/** Deletions by neighbours can hide growth from the cheap check, so a running command is measured this often anyway. */
const MEASURE_AT_LEAST_EVERY_MS = 60_000;

/**
 * Holds the disk limit where the engine has no quota. Measuring means a walk over the sandbox, so it waits until the
 * disk underneath, which all sandboxes share, has grown by enough that this one could be over.
 */
export class DiskWatch {
  /** Counts the times that the limit was enforced. */
  breaches = 0;
  private readonly bornMs: number;
  private ceiling: number;
  private mostItCouldBe = 0;
  private lastUsed = usedOnDisk();
  private measuredAt = Date.now();
  private measuring: Promise<void> | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly config: SupervisorConfig,
    private readonly isBusy: () => boolean,
  ) {
    const birthFile = `${config.stateDir}/born`;
    const born = statSync(birthFile, { throwIfNoEntry: false });
    if (born) this.mostItCouldBe = Number.POSITIVE_INFINITY;
    else writeFileSync(birthFile, "");
    this.bornMs = statSync(birthFile).ctimeMs;
    this.ceiling = config.diskLimitBytes;
    this.schedule();
  }

  /** Call when a command starts, to poll at the faster rate. */
  schedule(): void {
    clearTimeout(this.timer);
    this.timer = setTimeout(
      () => this.check().then(() => this.schedule()),
      this.isBusy() ? BUSY_POLL_MS : IDLE_POLL_MS,
    );
  }

  async check(): Promise<void> {
    // Outside a container there is no sandbox to measure, and the processes are not ours to kill.
    if (!this.config.toolsDir) return;
    await this.measuring;
    const used = usedOnDisk();
    this.mostItCouldBe += Math.max(0, used - this.lastUsed);
    this.lastUsed = used;
    const overdue = this.isBusy() && Date.now() - this.measuredAt > MEASURE_AT_LEAST_EVERY_MS;
    if (this.mostItCouldBe <= this.ceiling && !overdue) return;
    this.measuring ??= this.enforce().finally(() => {
      this.measuring = undefined;
    });
    if (!overdue) await this.measuring;
  }

  private async enforce(): Promise<void> {
    const limit = this.config.diskLimitBytes;
    this.mostItCouldBe = await bytesWritten(this.config, this.bornMs);
    this.measuredAt = Date.now();
    if (this.mostItCouldBe > this.ceiling) {
      this.breaches++;
      await killProcesses(processIds);
      this.mostItCouldBe = await bytesWritten(this.config, this.bornMs);
      this.ceiling = Number.POSITIVE_INFINITY;
    }
    this.ceiling = this.mostItCouldBe > limit ? Math.min(this.ceiling, this.mostItCouldBe + SLACK_BYTES) : limit;
  }
}

function usedOnDisk(): number {
  const disk = attempt(() => statfsSync("/"));
  return disk ? (disk.blocks - disk.bfree) * disk.bsize : 0;
}
