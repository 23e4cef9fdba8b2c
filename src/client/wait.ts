import { setTimeout as sleep } from "node:timers/promises";
import { ShellyardError } from "./error.js";
import type { CommandLine, ExecOptions, ExecResult } from "./exec.js";
import type { Abortable } from "./transport.js";

/** Every condition that is given must hold. */
export interface Readiness {
  /** This port, or each of these, accepts connections. */
  port?: number | readonly number[] | undefined;
  /** This text is in the service's logs. */
  log?: string | RegExp | undefined;
  /** This command exits with 0. */
  command?: CommandLine | undefined;
  /** A minute if absent. */
  timeoutMs?: number | undefined;
}

const MAX_PAUSE_MS = 250;
const LOG_SHOWN = 2000;

/** What waiting needs of a `Box`. */
interface Watched {
  image: string;
  exec(command: CommandLine, options: ExecOptions): Promise<ExecResult>;
  isPortOpen(port: number, options: Abortable): Promise<boolean>;
  serviceState(options: Abortable): Promise<{ exitCode: number | null; logs: string }>;
}

/** Fails as soon as a service has failed, and shows the end of its logs. */
export async function waitUntilReady(box: Watched, wanted: Readiness, isService: boolean, { signal }: Abortable) {
  const { port = [], log, command, timeoutMs = 60_000 } = wanted;
  const deadline = Date.now() + timeoutMs;

  const firstUnmet = async (logs: string): Promise<string | undefined> => {
    for (const one of [port].flat()) if (!(await box.isPortOpen(one, { signal }))) return `port ${one} is closed`;
    if (log && (typeof log === "string" ? !logs.includes(log) : logs.search(log) < 0)) return `its logs lack '${log}'`;
    if (!command) return undefined;
    const { exitCode } = await box.exec(command, { signal, timeoutMs: Math.max(1000, deadline - Date.now()) });
    return exitCode === 0 ? undefined : `'${[command].flat().join(" ")}' exits with ${exitCode}`;
  };

  for (let pause = 10; ; pause = Math.min(pause * 2, MAX_PAUSE_MS)) {
    const service = isService || log ? await box.serviceState({ signal }) : undefined;
    const unmet = await firstUnmet(service?.logs ?? "");
    if (!unmet) return;
    const logs = service?.logs ? ` Its logs end:\n${service.logs.slice(-LOG_SHOWN).trimEnd()}` : "";
    // An entrypoint that exits with 0 may have left a daemon behind.
    if (service?.exitCode)
      throw new ShellyardError(`${box.image} exited with ${service.exitCode}, and ${unmet}.${logs}`, "service_exited");
    if (Date.now() >= deadline) {
      const message = `${box.image} is not ready after ${timeoutMs} ms: ${unmet}. Check that, or wait longer.${logs}`;
      throw new ShellyardError(message, "not_ready");
    }
    await sleep(pause);
  }
}
