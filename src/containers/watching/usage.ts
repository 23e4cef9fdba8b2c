import type { Peers } from "../../peers/peers.js";
import { askPeer } from "../../peers/requests.js";
import type { Servers } from "../../peers/servers.js";
import type { ContainerUsage } from "../../protocol/containers.js";
import { type UsageList, usageList } from "../../protocol/watching.js";
import { waitAtMost } from "../../util/signals.js";
import { storedConfig } from "../config.js";
import type { Containers } from "../containers.js";
import { SANDBOX } from "../sandbox-handle.js";

/** One sandbox or peer that does not answer must not hold up the readings of the rest. */
const READING_TIMEOUT_MS = 1500;

/** Measures a tenant's containers on this server. One that gives no reading in time is left out. */
export async function measureOwned(containers: Containers, tenant: string): Promise<UsageList["data"]> {
  const readings: UsageList["data"] = [];
  const measuring = containers.running
    .filter((container) => container.tenant === tenant)
    .map(async ({ id }) => readings.push({ ...(await measureUsage(containers, tenant, id)), container_id: id }));
  await waitAtMost(Promise.allSettled(measuring), READING_TIMEOUT_MS);
  return [...readings];
}

export async function measureEverywhere(
  { containers, peers, servers }: { containers: Containers; peers: Peers; servers: Servers },
  tenant: string,
): Promise<UsageList["data"]> {
  const atPeers = (await servers.peers()).map((peer) =>
    askPeer(peers, peer, tenant, "/v1/usage", 2 * READING_TIMEOUT_MS)
      .then((answer) => usageList.parse(answer).data)
      .catch(() => []),
  );
  return (await Promise.all([measureOwned(containers, tenant), ...atPeers])).flat();
}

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
