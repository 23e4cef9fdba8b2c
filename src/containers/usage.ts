import type { ContainerUsage } from "../protocol/containers.js";
import { storedConfig } from "./config.js";
import type { Containers } from "./containers.js";
import { SANDBOX } from "./sandbox-handle.js";

/** A figure is null where the sandbox cannot see its cgroup, as under gVisor. */
export async function measureUsage(containers: Containers, tenant: string, id: string): Promise<ContainerUsage> {
  const container = containers.owned.peek(tenant, id);
  if (!container)
    return (await containers.isAlive(tenant, id))
      ? parkedUsage(containers, tenant, id)
      : containers.explainAbsence(tenant, id);
  await container[SANDBOX].claim.started;
  const status = await container
    .status()
    .catch((error) => (container.state.type === "parked" ? undefined : container[SANDBOX].handleError(error)));
  if (!status) return parkedUsage(containers, tenant, id);
  const { runningCommands, usage } = status;
  return {
    object: "container.usage",
    measured_at_ms: Date.now(),
    running_commands: runningCommands,
    cpu_seconds: usage?.cpuSeconds ?? null,
    memory_bytes: usage?.memoryBytes ?? null,
    memory_limit_bytes: container.config.spec.memoryBytes,
    processes: usage?.processes ?? null,
  };
}

const parkedUsage = async (containers: Containers, tenant: string, id: string): Promise<ContainerUsage> => ({
  object: "container.usage",
  measured_at_ms: Date.now(),
  running_commands: 0,
  cpu_seconds: 0,
  memory_bytes: 0,
  memory_limit_bytes: storedConfig(await containers.findRow(tenant, id)).spec.memoryBytes,
  processes: 0,
});
