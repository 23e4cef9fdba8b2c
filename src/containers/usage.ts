import type { ContainerUsage } from "../protocol/containers.js";
import type { Containers } from "./containers.js";
import { SANDBOX } from "./sandbox-handle.js";

/** A figure is null where the sandbox cannot see its cgroup, as under gVisor. */
export async function measureUsage(containers: Containers, tenant: string, id: string): Promise<ContainerUsage> {
  const container = containers.owned.peek(tenant, id) ?? (await containers.explainAbsence(tenant, id));
  await container[SANDBOX].claim.started;
  const { runningCommands, usage } = await container.status().catch((error) => container[SANDBOX].handleError(error));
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
