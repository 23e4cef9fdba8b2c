import { formatSize } from "../../protocol/common.js";
import { ApiError, errors, hasErrorCode } from "../../protocol/errors.js";
import type { SandboxSpec } from "../../sandbox/runtime.js";
import type { ContainerRow } from "../../store/tables.js";
import { writeWithBackgroundRetry } from "../../util/background-retry.js";
import { onAbort } from "../../util/signals.js";
import { oneContainer } from "../admission.js";
import { type ContainerUser, idleMsOf, storedConfig } from "../config.js";
import type { RunningContainer } from "../running-container.js";
import type { ParkingDeps } from "./deps.js";
import { type ParkOptions, type ParkOutcome, park } from "./park.js";
import { ParkedContainers } from "./parked-containers.js";
import { restart } from "./restart.js";
import { wake } from "./wake.js";

/** Moves containers between running and parked, one move at a time for each. */
export class Parking {
  readonly parked: ParkedContainers;
  private isClosed = false;

  constructor(private readonly deps: ParkingDeps) {
    this.parked = new ParkedContainers(deps);
  }

  async tryToPark(container: RunningContainer, options?: ParkOptions): Promise<ParkOutcome> {
    const { owned, settings } = this.deps;
    if (settings.max_parked_containers === 0) return "too_large";
    const outcome = await owned.transitions.run(container.id, () =>
      this.stopWith(container, () => park(this.deps, container, settings.max_parked_disk, options)),
    );
    if (outcome === "parked") await this.parked.keepWithinBounds();
    return outcome;
  }

  /** Parks at a caller's request, or throws why it cannot. */
  async parkNow(container: RunningContainer, options?: ParkOptions): Promise<void> {
    container.touch();
    const outcome = await this.tryToPark(container, options).catch((error) =>
      hasErrorCode(error, "container_parked") ? "parked" : Promise.reject(error),
    );
    if (outcome === "in_use") throw errors.containerInUse("be parked");
    if (outcome === "too_large") {
      const { max_parked_disk, max_parked_containers } = this.deps.settings;
      const bounds = `max_parked_disk (${formatSize(max_parked_disk)}) and max_parked_containers (${max_parked_containers})`;
      throw new ApiError(
        409,
        "too_large",
        `The settings ${bounds} leave no room to park this container. It goes on running.`,
      );
    }
  }

  /** Resolves with false if the container is gone, and with true if it may be running now, here or on a peer. */
  wake(user: ContainerUser, id: string, signal: AbortSignal): Promise<boolean> {
    return this.deps.owned.transitions.run(id, () => this.wakeIfParked(user, id, signal), signal);
  }

  /** Gives a container another size, where its sandbox cannot take that while it runs. */
  restart(container: RunningContainer, spec: SandboxSpec): Promise<void> {
    const { owned, admission } = this.deps;
    return owned.transitions.run(container.id, async () => {
      // No create that is waiting may take its place meanwhile.
      let releasePlace = () => {};
      const unlink = onAbort(container.ended, () => {
        releasePlace = admission.occupy(container.tenant, oneContainer(container.config.spec));
      });
      try {
        await this.stopWith(container, () => restart(this.deps, container, spec));
        await this.reclaim(container);
      } finally {
        unlink();
        releasePlace();
      }
    });
  }

  close(): void {
    this.isClosed = true;
  }

  /** Does work that may stop a container, and sees to its secrets and to a failure. */
  private async stopWith<Result>(container: RunningContainer, work: () => Promise<Result>): Promise<Result> {
    const { networks, owned } = this.deps;
    container.ended.throwIfAborted();
    try {
      return await work();
    } catch (error) {
      // The row may still say "running", and then nothing would ever end the container.
      if (container.state.type === "parked")
        writeWithBackgroundRetry(() => owned.transitions.run(container.id, () => this.reclaim(container))).catch(
          () => {},
        );
      throw error;
    } finally {
      const secrets = networks.secretsOf(container);
      if (container.state.type === "parked" && secrets.length > 0) this.parked.secrets.set(container.id, secrets);
    }
  }

  private async wakeIfParked(user: ContainerUser, id: string, signal: AbortSignal): Promise<boolean> {
    const { owned, store, servers } = this.deps;
    const row = await store.containers.find(user.tenant, id);
    if (!row || row.status === "expired" || row.status === "lost" || owned.hasEnded(id)) return false;
    if (this.isClosed || servers.isStopping) throw errors.stopping();

    if (row.status === "running") {
      if (row.owner !== servers.ownId) return servers.hasPeers;
      this.adoptAgain(row);
    } else if (row.expires_at <= Date.now()) await this.parked.end(row);
    else await wake(this.deps, this.parked, { user, row, signal });
    return true;
  }

  /** Takes back a container that was stopped, if its row still says that it runs here. */
  private async reclaim({ tenant, id }: RunningContainer): Promise<void> {
    const { owned, store, servers } = this.deps;
    const row = this.isClosed ? undefined : await store.containers.find(tenant, id);
    if (row?.status === "running" && row.owner === servers.ownId && !owned.hasEnded(id)) this.adoptAgain(row);
  }

  private adoptAgain(row: ContainerRow): void {
    const { owned, activator } = this.deps;
    // It gets a new idle time, or one that cannot be parked would be stopped and started at every sweep.
    const renewed = { ...row, expires_at: Date.now() + idleMsOf(storedConfig(row)) };
    if (!owned.peek(row.tenant, row.id)) activator.adopt([renewed], this.parked.secrets.get(row.id));
    this.parked.secrets.delete(row.id);
  }
}
