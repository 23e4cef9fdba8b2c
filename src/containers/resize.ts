import { MIN_RESIZED_BYTES } from "../sandbox/pool.js";
import type { Runtime, SandboxSpec } from "../sandbox/runtime.js";
import { onAbort } from "../util/signals.js";
import type { ContainerUser } from "./config.js";
import type { Containers } from "./containers.js";
import type { RunningContainer } from "./running-container.js";
import { SANDBOX } from "./sandbox-handle.js";

/** Gives a container other memory and CPUs. Its files stay, and so do its processes unless its sandbox has to restart. */
export async function resize(
  { containers, runtime }: { containers: Containers; runtime: Runtime },
  user: ContainerUser,
  container: RunningContainer,
  spec: SandboxSpec,
  signal: AbortSignal,
): Promise<RunningContainer> {
  const { admission, parking } = containers;
  const [before, after] = [container.config.spec.memoryBytes, spec.memoryBytes];
  const change = { containers: 0, memoryBytes: after - before };
  const canResize = await runtime.canResize();
  // This comes before the change, so that no process is ended for a size that there is no room for.
  let release = after > before ? await admission.admit(user, change, signal) : undefined;

  const needsOtherHeap = before !== after && Math.min(before, after) < MIN_RESIZED_BYTES && !runtime.hostDir;
  if (!canResize || needsOtherHeap) {
    await parking.restart(container, spec).finally(release);
    return containers.open(user, container.id, signal);
  }

  try {
    await container[SANDBOX].use(signal, async (sandbox) => {
      // If this server dies before the new size is stored, the next one gives the sandbox the stored one again.
      await container.updateConfig({ needsResize: true });
      await runtime.resize(sandbox.id, spec);
      release ??= admission.occupy(container.tenant, change);
      await container.updateConfig({ spec, needsResize: undefined });
      // The supervisor reads its limits again when it is asked for its status.
      await container.status();
    });
    return container;
  } finally {
    if (container.config.spec === spec) onAbort(container.ended, () => release?.());
    else release?.();
  }
}
