import { type CommandEnding, UNKNOWN_OUTCOME } from "../../channel/messages.js";
import type { RunningContainer } from "../../containers/running-container.js";
import { SANDBOX } from "../../containers/sandbox-handle.js";
import type { TurnLog } from "../../turn-log/writer.js";

/**
 * No request waits for a process, so its container lists those whose endings are not in the turn log yet. Whichever server
 * owns the container logs each, when a request or a sweep finds that it has ended.
 */

const unlogged = ({ config }: RunningContainer): string[] => config.runningProcesses ?? [];

function setUnlogged(container: RunningContainer, ids: string[]): void {
  // The list in memory changes at once, and the next write that succeeds stores it.
  container.updateConfig({ runningProcesses: ids.length > 0 ? ids : undefined }).catch(() => {});
}

export function expectEnding(container: RunningContainer, id: string): void {
  setUnlogged(container, [...new Set([...unlogged(container), id])]);
}

/** A repeat does nothing. */
export function logEnding(
  turnLog: TurnLog,
  container: RunningContainer,
  id: string,
  { outcome, durationMs }: Pick<CommandEnding, "outcome" | "durationMs">,
): void {
  if (!unlogged(container).includes(id)) return;
  const log = turnLog.for({ tenant: container.tenant, session: container.id });
  try {
    log({ type: "process_ending", call: id, outcome, duration_ms: durationMs });
  } catch {
    // A full disk must not hide from a caller how its process ended. A later sweep tries again.
    return;
  }
  setUnlogged(
    container,
    unlogged(container).filter((other) => other !== id),
  );
}

/** A background job. It does not count as activity. */
export async function logEndings(turnLog: TurnLog, containers: RunningContainer[]): Promise<void> {
  const check = async (container: RunningContainer) => {
    const ids = unlogged(container);
    if (ids.length === 0) return;
    const statuses = await container[SANDBOX].inspect(container.ended, (sandbox) => sandbox.processes.list());
    for (const id of ids) {
      const status = statuses.find((candidate) => candidate.id === id);
      // A sandbox that was made from an archive never knew the process.
      const ending = status ? status.ending : { outcome: UNKNOWN_OUTCOME, durationMs: 0 };
      if (ending) logEnding(turnLog, container, id, ending);
    }
  };
  await Promise.allSettled(containers.map(check));
}
