import { errors } from "../../protocol/errors.js";
import type { SandboxSpec, Stopping } from "../../sandbox/runtime.js";
import type { ContainerConfig } from "../config.js";
import { unpack } from "../files/archives.js";
import type { RunningContainer } from "../running-container.js";
import { SANDBOX } from "../sandbox-handle.js";
import { exportFiles } from "./archive.js";
import type { ParkingDeps } from "./deps.js";
import { moveToNewSandbox } from "./new-sandbox.js";

/**
 * Gives a container a sandbox of another size, and leaves its row for the caller to adopt again. The row says "running"
 * throughout, so the bounds on parked containers cannot cost it its files.
 */
export async function restart(deps: ParkingDeps, container: RunningContainer, spec: SandboxSpec): Promise<void> {
  const { useCount } = container;
  const inUse = () => errors.containerInUse("restart with another size");
  const assertUnused = () => {
    container.ended.throwIfAborted();
    if (container.isHeld || container.useCount !== useCount) throw inUse();
  };
  assertUnused();
  // Only the sandbox knows of a command that an earlier server started.
  if ((await container[SANDBOX].inspect(container.ended, () => container.status())).runningCommands > 0) throw inUse();

  const { stopping } = deps.runtime;
  await (stopping && (await stopping.canResizeStopped())
    ? stopAndResize(deps, stopping, container, spec, assertUnused)
    : replaceSandbox(deps, container, spec, assertUnused));
}

async function stopAndResize(
  deps: ParkingDeps,
  stopping: Stopping,
  container: RunningContainer,
  spec: SandboxSpec,
  assertUnused: () => void,
): Promise<void> {
  const { sandbox_id } = container.row;
  // If this server dies before the new size is stored, the next one gives the sandbox the stored one again.
  await container.updateConfig({ needsResize: true });
  assertUnused();
  container.markParked();
  await stopping.stop(sandbox_id);
  await deps.runtime.resize(sandbox_id, spec);
  await record(deps, container, sandbox_id, { spec, wokeFrom: container.config.wokeFrom ?? "stop" });
}

async function replaceSandbox(
  deps: ParkingDeps,
  container: RunningContainer,
  spec: SandboxSpec,
  assertUnused: () => void,
): Promise<void> {
  const { launcher } = deps.pool;
  const old = container[SANDBOX].claim;
  const moved = await moveToNewSandbox(
    deps,
    spec,
    async (sandbox) => {
      await container[SANDBOX].inspect(container.ended, async (source) => {
        await unpack(sandbox, Infinity, "/", await exportFiles(container, source));
      });
      assertUnused();
      container.markParked();
      launcher.forget(old);
    },
    (sandboxId) => record(deps, container, sandboxId, { spec, wokeFrom: "archive", restoredAt: Date.now() }),
  );
  launcher.forget(moved.claim);
  launcher.discard(old);
}

async function record(
  { store }: ParkingDeps,
  { row, config }: RunningContainer,
  sandbox_id: string,
  changes: Partial<ContainerConfig>,
) {
  const changed = { sandbox_id, config: JSON.stringify({ ...config, ...changes, needsResize: undefined }) };
  // A peer has taken this server for dead.
  if (!(await store.containers.update(row, changed))) throw errors.stopping();
  return { ...row, ...changed };
}
