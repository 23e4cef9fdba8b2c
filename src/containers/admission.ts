import { formatSize } from "../protocol/common.js";
import { type ApiError, errors } from "../protocol/errors.js";
import type { Settings } from "../settings/schema.js";
import type { ContainerRow } from "../store/tables.js";
import { unlessAborted } from "../util/signals.js";
import { sum } from "../util/sum.js";
import { Waiters } from "../util/waiters.js";
import { storedConfig } from "./config.js";

interface Use {
  containers: number;
  memoryBytes: number;
}

type Quotas = Pick<Settings, "quota_containers" | "quota_memory">;

function checkQuotas(
  { quota_containers = Infinity, quota_memory = Infinity }: Quotas,
  used: Use,
  memoryBytes: number,
): void {
  if (used.containers >= quota_containers) throw errors.overQuota(`${quota_containers} containers`, "quota_containers");
  if (used.memoryBytes + memoryBytes > quota_memory)
    throw errors.overQuota(`${formatSize(quota_memory)} of container memory`, "quota_memory");
}

/**
 * Returns a check of the quotas against the store, which alone knows what a tenant has on every server. Returns nothing
 * if there is no quota.
 */
export function storedQuotaCheck(quotas: Quotas, memoryBytes: number): ((running: ContainerRow[]) => void) | undefined {
  if (quotas.quota_containers === undefined && quotas.quota_memory === undefined) return undefined;
  return (running) => {
    const sizes = running.map((row) => storedConfig(row).spec.memoryBytes);
    checkQuotas(quotas, { containers: sizes.length, memoryBytes: sum(sizes) }, memoryBytes);
  };
}

/** Holds the number of containers, and the sum of their memory limits, to the operator's bounds: in all, and for each tenant. */
export class Admission {
  private readonly total: Use = { containers: 0, memoryBytes: 0 };
  private readonly byTenant = new Map<string, Use>();
  private readonly waiters = new Waiters();

  constructor(private readonly settings: Settings) {}

  /** Waits briefly for room, then refuses. Resolves with the function that gives the room back. */
  async admit(tenant: string, memoryBytes: number, quotas: Quotas, signal: AbortSignal): Promise<() => void> {
    const giveUpAt = Date.now() + this.settings.admission_wait_ms;
    for (let refusal = this.refusal(memoryBytes); refusal; refusal = this.refusal(memoryBytes)) {
      if (Date.now() >= giveUpAt) throw refusal;
      await unlessAborted(this.waiters.wait(giveUpAt - Date.now()), signal);
    }
    checkQuotas(quotas, this.tenantUsage(tenant), memoryBytes);
    return this.occupy(tenant, memoryBytes);
  }

  /** Counts a container that already exists, whether or not there is room. */
  occupy(tenant: string, memoryBytes: number): () => void {
    const add = (count: number) => {
      for (const use of [this.total, this.tenantUsage(tenant)]) {
        use.containers += count;
        use.memoryBytes += count * memoryBytes;
      }
    };
    add(1);
    return () => {
      add(-1);
      this.waiters.wake();
    };
  }

  private tenantUsage(tenant: string): Use {
    const use = this.byTenant.get(tenant) ?? { containers: 0, memoryBytes: 0 };
    this.byTenant.set(tenant, use);
    return use;
  }

  private refusal(memoryBytes: number): ApiError | undefined {
    const { max_containers, memory_budget = Infinity } = this.settings;
    if (this.total.containers >= max_containers)
      return errors.atCapacity(`${max_containers} containers`, "max_containers");
    if (this.total.memoryBytes + memoryBytes <= memory_budget) return undefined;
    return errors.atCapacity(`${formatSize(memory_budget)} of container memory`, "memory_budget");
  }
}
