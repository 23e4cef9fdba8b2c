import { setTimeout as sleep } from "node:timers/promises";
import type { ConnectionListener, Destination } from "../../sandbox/connections.js";
import { SandboxGone } from "../../sandbox/runtime.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";

const RECONNECT_PAUSE_MS = 500;

/** Accepts the connections that a sandbox makes, and starts again after a lost channel, until the signal fires. */
export async function keepAccepting(
  container: RunningContainer,
  destination: Destination,
  onConnection: ConnectionListener,
  signal: AbortSignal,
): Promise<void> {
  const { claim } = container[SANDBOX];
  while (!signal.aborted) {
    try {
      await claim.started;
      await claim.sandbox.acceptConnections(onConnection, signal, destination);
    } catch (error) {
      if (error instanceof SandboxGone) return;
    }
    await sleep(RECONNECT_PAUSE_MS, undefined, { ref: false });
  }
}
