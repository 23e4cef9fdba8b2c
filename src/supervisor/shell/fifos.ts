import { once } from "node:events";
import type { SupervisorConfig } from "../../channel/messages.js";
import { spawnTool } from "../user.js";

const BATCH = 16;

/**
 * A pool of named pipes. Node gives children sockets, on which `echo > /dev/stderr` fails, and cannot make a FIFO
 * itself. So they are made in batches, and reused once their last writer has gone.
 */
export class Fifos {
  private readonly free: string[] = [];
  private made = 0;
  private making: Promise<void> | undefined;

  constructor(private readonly config: SupervisorConfig) {
    this.restock().catch(() => {});
  }

  async take(): Promise<string> {
    for (;;) {
      const path = this.free.pop();
      if (path) return path;
      await this.restock();
    }
  }

  giveBack(path: string): void {
    this.free.push(path);
  }

  private restock(): Promise<void> {
    this.making ??= this.makeBatch().finally(() => {
      this.making = undefined;
    });
    return this.making;
  }

  private async makeBatch(): Promise<void> {
    const paths = Array.from({ length: BATCH }, () => `${this.config.runDir}/pipe-${process.pid}-${this.made++}`);
    const mkfifo = await spawnTool(this.config, ["mkfifo", "-m", "666", ...paths], "ignore", "supervisor");
    const [exitCode] = await once(mkfifo, "exit");
    if (exitCode !== 0) throw new Error(`mkfifo failed in ${this.config.runDir}`);
    this.free.push(...paths);
  }
}
