import { formatSize } from "../../protocol/common.js";
import { ApiError, errors, hasErrorCode } from "../../protocol/errors.js";
import type { SandboxSpec } from "../../sandbox/runtime.js";
import type { ContainerRow } from "../../store/tables.js";
import { writeWithBackgroundRetry } from "../../util/background-retry.js";
import type { ContainerUser } from "../config.js";
import type { RunningContainer } from "../running-container.js";
import type { ParkingDeps } from "./deps.js";
import { type ParkOutcome, park } from "./park.js";
import { ParkedContainers } from "./parked-containers.js";
import { wake } from "./wake.js";

/** Moves containers between running and parked, one move at a time for each. */
export class Parking {
  readonly parked: ParkedContainers;
  private isClosed = false;

  constructor(private readonly deps: ParkingDeps) {
    this.parked = new ParkedContainers(deps);
  }

  async tryToPark(container: RunningContainer): Promise<ParkOutcome> {
    const { owned, settings } = this.deps;
    if (settings.max_parked_containers === 0) return "too_large";
    const outcome = await owned.transitions.run(container.id, () => this.park(container, settings.max_parked_disk));
    if (outcome === "parked") await this.parked.keepWithinBounds();
    return outcome;
  }

  /** Parks at a caller's request, or throws why it cannot. */
  async parkNow(container: RunningContainer): Promise<void> {
    container.touch();
    const outcome = await this.tryToPark(container).catch((error) =>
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
  restart(user: ContainerUser, container: RunningContainer, spec: SandboxSpec, signal: AbortSignal): Promise<void> {
    return this.deps.owned.transitions.run(container.id, async () => {
      if ((await this.park(container, Infinity)) === "in_use") throw errors.containerInUse("restart with another size");
      await this.wakeIfParked(user, container.id, signal, spec);
    });
  }

  close(): void {
    this.isClosed = true;
  }

  private async park(container: RunningContainer, maxBytes: number): Promise<ParkOutcome> {
    const { networks, owned, store } = this.deps;
    const { id, tenant } = container;
    container.ended.throwIfAborted();
    try {
      return await park(this.deps, container, maxBytes);
    } catch (error) {
      // The row may still say "running", and then nothing would ever end the container.
      const reclaim = async () => void (this.isClosed || this.reclaim(await store.containers.find(tenant, id)));
      if (container.state.type === "parked")
        writeWithBackgroundRetry(() => owned.transitions.run(id, reclaim)).catch(() => {});
      throw error;
    } finally {
      const secrets = networks.secretsOf(container);
      if (container.state.type === "parked" && secrets.length > 0) this.parked.secrets.set(id, secrets);
    }
  }

  private async wakeIfParked(
    user: ContainerUser,
    id: string,
    signal: AbortSignal,
    spec?: SandboxSpec,
  ): Promise<boolean> {
    const { owned, store, servers } = this.deps;
    const row = await store.containers.find(user.tenant, id);
    if (!row || row.status === "expired" || row.status === "lost" || owned.hasEnded(id)) return false;
    if (this.isClosed || servers.isStopping) throw errors.stopping();

    if (row.status === "running") return this.reclaim(row) || servers.hasPeers;
    if (row.expires_at <= Date.now()) await this.parked.end(row);
    else await wake(this.deps, this.parked, { user, row, spec, signal });
    return true;
  }

  /** Takes back a container that a failed move has left running by its row alone. Returns whether it runs here now. */
  private reclaim(row: ContainerRow | undefined): boolean {
    const { owned, servers, activator } = this.deps;
    if (row?.status !== "running" || row.owner !== servers.ownId || owned.hasEnded(row.id)) return false;
    if (!owned.peek(row.tenant, row.id)) activator.adopt([row], this.parked.secrets.get(row.id));
    this.parked.secrets.delete(row.id);
    return true;
  }
}
