import { LRUCache } from "lru-cache";
import type { Runtime } from "../../sandbox/runtime.js";
import type { Settings } from "../../settings/schema.js";
import type { ParkedUse } from "../../store/container-store.js";
import type { Store } from "../../store/store.js";
import type { ContainerRow } from "../../store/tables.js";
import { Mutex } from "../../util/mutex.js";
import { sum } from "../../util/sum.js";
import { DAY_MS } from "../../util/time.js";
import type { Activity } from "../activity.js";
import { endingOf } from "../config.js";

const EXPIRED_PER_SWEEP = 100;

export interface ParkedContainersDeps {
  settings: Settings;
  store: Store;
  runtime: Runtime;
  activity: Activity;
}

/** Containers while they are parked. No server owns them, so any may expire them or hold them to the bounds. */
export class ParkedContainers {
  /** The values of their secrets, which are never stored. A server knows only those of the containers that it parked. */
  readonly secrets: LRUCache<string, string[]>;
  private readonly evicting = new Mutex();

  constructor(private readonly deps: ParkedContainersDeps) {
    const { max_parked_containers, park_days } = deps.settings;
    const ttl = Math.ceil(park_days * DAY_MS);
    this.secrets = new LRUCache({ maxSize: max_parked_containers + 1, sizeCalculation: () => 1, ttl });
  }

  async totalUse(): Promise<Omit<ParkedUse, "tenant">> {
    return addUp(await this.deps.store.containers.parkedUse());
  }

  async sweep(): Promise<void> {
    for (const row of await this.deps.store.containers.overdueParked(Date.now(), EXPIRED_PER_SWEEP))
      await this.end(row);
    await this.keepWithinBounds();
  }

  /** The tenant that holds most of what is short loses its longest unused container, until there is room. */
  keepWithinBounds(): Promise<void> {
    const { settings, store, activity } = this.deps;
    return this.evicting.run(async () => {
      for (;;) {
        const tenants = await store.containers.parkedUse();
        const total = addUp(tenants);
        const isDiskShort = total.bytes > settings.max_parked_disk;
        if (!isDiskShort && total.containers <= settings.max_parked_containers) return;

        const measure = isDiskShort ? "bytes" : "containers";
        const { tenant } = tenants.reduce((a, b) => (b[measure] > a[measure] ? b : a));
        const row = await store.containers.longestParked(tenant);
        const setting = isDiskShort ? "max_parked_disk" : "max_parked_containers";
        if (row && (await this.end(row, `was parked, and was removed to keep within the setting ${setting}`)))
          activity.emit("evicted");
      }
    });
  }

  /** Resolves with false if it has woken or gone meanwhile. With `fate`, it is lost and not merely expired. */
  async end(row: ContainerRow, fate?: string): Promise<boolean> {
    const { store, settings } = this.deps;
    if (!(await store.containers.unpark(row, endingOf(row, fate ? "lost" : "expired", fate, settings)))) return false;
    await this.discard(row);
    return true;
  }

  /** Removes all that was kept of a container whose row no longer says "parked". A sweep finds whatever this misses. */
  async discard({ id, sandbox_id, blob_id }: ContainerRow): Promise<void> {
    const { store, runtime } = this.deps;
    this.secrets.delete(id);
    await Promise.allSettled([sandbox_id && runtime.remove(sandbox_id), blob_id && store.blobs.remove(blob_id)]);
  }
}

const addUp = (tenants: ParkedUse[]) => ({
  containers: sum(tenants.map(({ containers }) => containers)),
  bytes: sum(tenants.map(({ bytes }) => bytes)),
});
