import { formatSize } from "../protocol/common.js";
import { type ApiError, errors } from "../protocol/errors.js";
import type { Capacity } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { QuotaCheck } from "../store/container-store.js";
import type { Store } from "../store/store.js";
import { unlessAborted } from "../util/signals.js";
import { sum } from "../util/sum.js";
import { Waiters } from "../util/waiters.js";
import { type ContainerUser, storedConfig } from "./config.js";

interface Use {
  containers: number;
  memoryBytes: number;
}

type Quotas = Pick<Settings, "quota_containers" | "quota_memory">;

/** `more` is what is asked for: a container, or only more memory for one. */
function checkQuotas({ quota_containers = Infinity, quota_memory = Infinity }: Quotas, used: Use, more: Use): void {
  if (more.containers > 0 && used.containers >= quota_containers)
    throw errors.overQuota(`${quota_containers} containers`, "quota_containers");
  if (used.memoryBytes + more.memoryBytes > quota_memory)
    throw errors.overQuota(`${formatSize(quota_memory)} of container memory`, "quota_memory");
}

export const oneContainer = ({ memoryBytes }: Capacity): Use => ({ containers: 1, memoryBytes });

/** Holds the number of containers, and the sum of their memory limits, to the operator's bounds: in all, and for each tenant. */
export class Admission {
  private readonly total: Use = { containers: 0, memoryBytes: 0 };
  private readonly byTenant = new Map<string, Use>();
  private readonly waiters = new Waiters();

  constructor(
    private readonly settings: Settings,
    private readonly store: Store,
  ) {}

  /** Waits briefly for room, then refuses. Resolves with the function that gives the room back. */
  async admit({ tenant, settings }: ContainerUser, more: Use, signal: AbortSignal): Promise<() => void> {
    this.storedQuotaCheck(settings, more)?.(await this.store.containers.running(tenant));
    const giveUpAt = Date.now() + this.settings.admission_wait_ms;
    for (let refusal = this.refusal(more); refusal; refusal = this.refusal(more)) {
      if (Date.now() >= giveUpAt) throw refusal;
      await unlessAborted(this.waiters.wait(giveUpAt - Date.now()), signal);
    }
    checkQuotas(settings, this.tenantUsage(tenant), more);
    return this.occupy(tenant, more);
  }

  /** With several servers, only the store knows all that a tenant has. Returns nothing if there is no need to ask it. */
  storedQuotaCheck(quotas: Quotas, more: Use): QuotaCheck | undefined {
    if (!this.store.isShared || (quotas.quota_containers ?? quotas.quota_memory) === undefined) return undefined;
    return (running) => {
      const sizes = running.map((row) => storedConfig(row).spec.memoryBytes);
      checkQuotas(quotas, { containers: sizes.length, memoryBytes: sum(sizes) }, more);
    };
  }

  /** Counts what already exists, whether or not there is room. Memory that a container gives up is negative. */
  occupy(tenant: string, { containers, memoryBytes }: Use): () => void {
    const add = (sign: number) => {
      for (const use of [this.total, this.tenantUsage(tenant)]) {
        use.containers += sign * containers;
        use.memoryBytes += sign * memoryBytes;
      }
      if (sign * memoryBytes < 0) this.waiters.wake();
    };
    add(1);
    return () => add(-1);
  }

  private tenantUsage(tenant: string): Use {
    const use = this.byTenant.get(tenant) ?? { containers: 0, memoryBytes: 0 };
    this.byTenant.set(tenant, use);
    return use;
  }

  private refusal({ containers, memoryBytes }: Use): ApiError | undefined {
    const { max_containers, memory_budget = Infinity } = this.settings;
    if (containers > 0 && this.total.containers >= max_containers)
      return errors.atCapacity(`${max_containers} containers`, "max_containers");
    if (this.total.memoryBytes + memoryBytes <= memory_budget) return undefined;
    return errors.atCapacity(`${formatSize(memory_budget)} of container memory`, "memory_budget");
  }
}
