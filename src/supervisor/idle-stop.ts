import { readFileSync, writeFileSync } from "node:fs";
import type { SupervisorConfig } from "../channel/messages.js";
import { attempt } from "./errors.js";

/** Ends the supervisor, and with it the sandbox, when no server has been heard from for too long. */
export class IdleStop {
  private timer: NodeJS.Timeout | undefined;
  private lingerMs: number;
  /** Keeps the time that the server set for a supervisor that restarts. */
  private readonly file: string;

  constructor(
    config: SupervisorConfig,
    private readonly isBusy: () => boolean,
  ) {
    this.file = `${config.stateDir}/linger`;
    this.lingerMs = Number(attempt(() => readFileSync(this.file, "utf8"))) || config.lingerMs;
    this.setLinger(this.lingerMs);
  }

  setLinger(lingerMs: number): void {
    if (lingerMs !== this.lingerMs) attempt(() => writeFileSync(this.file, String(lingerMs)));
    this.lingerMs = lingerMs;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => (this.isBusy() ? this.postpone() : process.exit(0)), lingerMs);
  }

  postpone(): void {
    this.timer?.refresh();
  }
}
