import type { Logger } from "pino";
import { formatSize } from "../../protocol/common.js";
import { hasErrorCode } from "../../protocol/errors.js";
import type { Settings } from "../../settings/schema.js";
import { batches } from "../../store/paging.js";
import { messageOf } from "../../util/errors.js";
import { DAY_MS } from "../../util/time.js";
import type { Containers } from "../containers.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";

const PARKED_AT_ONCE = 4;
/** The CPU's use is averaged over this long before the deadline, or over half of a shorter idle time. */
const MAX_WINDOW_MS = 60_000;
const MIN_WINDOW_MS = 500;
/** Programs are busy if they use this much of one CPU, or of a smaller limit. A server that only waits uses less. */
const BUSY_SHARE = 0.1;

interface CpuSample {
  at: number;
  seconds: number;
}

/** Returns the background job that parks the containers which are past their idle deadline. */
export function createIdleParker(containers: Containers, settings: Settings, log: Logger) {
  const samples = new WeakMap<RunningContainer, CpuSample>();

  /** Resolves with false until the CPU has been watched for long enough, and for as long as it is busy. */
  async function isQuiet(container: RunningContainer): Promise<boolean> {
    const { last_active_at } = container.row;
    if (Date.now() >= last_active_at + container.idleMs + settings.max_busy_minutes * 60_000) return true;
    const last = samples.get(container);
    const earlier = last && last.at >= last_active_at ? last : undefined;
    if (earlier && (!container.isOverdue || Date.now() - earlier.at < MIN_WINDOW_MS)) return false;

    const { usage } = await container[SANDBOX].inspect(container.ended, () => container.status());
    const sample = { at: Date.now(), seconds: usage?.cpuSeconds ?? 0 };
    samples.set(container, sample);
    if (!earlier) return false;
    const cpus = (1000 * (sample.seconds - earlier.seconds)) / (sample.at - earlier.at);
    if (cpus < BUSY_SHARE * Math.min(1, container.config.spec.cpus)) return true;
    container.postpone(windowOf(container));
    return false;
  }

  async function parkIfIdle(container: RunningContainer): Promise<void> {
    if (!(await isQuiet(container)) || !container.isOverdue) return;
    if (Date.now() >= container.row.last_active_at + settings.park_days * DAY_MS)
      return containers.markEnded(container, "expired");
    const outcome = await containers.parking.tryToPark(container);
    if (outcome === "in_use") container.touch();
    if (outcome !== "too_large" || !container.isOverdue) return;
    const bounds = `max_parked_disk (${formatSize(settings.max_parked_disk)}) and max_parked_containers`;
    await containers.markEnded(container, "lost", `was idle, and the settings ${bounds} left no room to park it`);
  }

  /** A container that cannot be parked keeps its files by running on, and is tried again after another idle time. */
  async function handleFailure(container: RunningContainer, error: unknown): Promise<void> {
    // Whoever paused the sandbox wants it kept as it is.
    if (hasErrorCode(error, "container_paused")) return container.touch();
    if (container.state.type === "ended" || container.state.type === "handed_over") return;
    log.warn({ container: container.id }, `An idle container could not be parked. ${messageOf(error)}`);
    container.postpone(container.idleMs);
  }

  return async (signal: AbortSignal): Promise<void> => {
    const due = containers.running.filter(
      (container) =>
        container.parksWhenIdle &&
        !container.isHeld &&
        !container.config.deadline &&
        container.row.expires_at - windowOf(container) <= Date.now(),
    );
    for (const batch of batches(due, PARKED_AT_ONCE)) {
      if (signal.aborted) return;
      await Promise.all(
        batch.map((container) => parkIfIdle(container).catch((error) => handleFailure(container, error))),
      );
    }
  };
}

const windowOf = ({ idleMs }: RunningContainer): number => Math.min(MAX_WINDOW_MS, idleMs / 2);
