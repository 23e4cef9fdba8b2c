import { EventEmitter } from "node:events";
import type { Peers } from "../peers/peers.js";
import { OwnedByPeerError, type Servers } from "../peers/servers.js";
import { type Deletion, type Page, toPage } from "../protocol/common.js";
import type {
  Container,
  ContainerOptions,
  CreateContainerRequest,
  ListContainersQuery,
} from "../protocol/containers.js";
import { type ApiError, errors, hasErrorCode } from "../protocol/errors.js";
import type { Pool } from "../sandbox/pool.js";
import type { Capacity, Runtime } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { ContainerKey } from "../store/container-store.js";
import type { Store } from "../store/store.js";
import type { ContainerRow } from "../store/tables.js";
import { DAY_MS } from "../util/time.js";
import { Activator } from "./activator.js";
import type { Activity } from "./activity.js";
import { Admission, oneContainer } from "./admission.js";
import type { PlannedContainer } from "./config.js";
import {
  type ContainerConfig,
  type ContainerUser,
  endingOf,
  idleMsOf,
  onIdleOf,
  storedConfig,
  storeMetadata,
  toContainerObject,
} from "./config.js";
import type { Snapshots } from "./files/snapshots.js";
import { type Networks, secretValues } from "./network/networks.js";
import { connectToPort } from "./network/ports.js";
import { resolveConfig } from "./options.js";
import { OwnedContainers } from "./owned-containers.js";
import type { ParkOptions } from "./parking/park.js";
import { Parking } from "./parking/parking.js";
import type { RunningContainer } from "./running-container.js";
import { toDeletedRow } from "./watching/summaries.js";

export interface ContainersDeps {
  settings: Settings;
  store: Store;
  runtime: Runtime;
  pool: Pool;
  networks: Networks;
  snapshots: Snapshots;
  servers: Servers;
  peers: Peers;
  /** Set if no later server will open this store. */
  isThrowaway: boolean;
}

/** The life of containers. Each is a row in the store and, while it runs on this server, a `RunningContainer`. */
export class Containers {
  readonly activity: Activity = new EventEmitter();
  readonly owned: OwnedContainers;
  readonly admission: Admission;
  readonly parking: Parking;
  private readonly activator: Activator;
  private readonly store: Store["containers"];
  private capacity: Capacity | undefined;

  constructor(private readonly deps: ContainersDeps) {
    const { settings, store, runtime, servers, peers, isThrowaway } = deps;
    const { activity } = this;
    const admission = new Admission(settings, store);
    const owned = new OwnedContainers(store.containers, servers, (rows) => activator.adopt(rows));
    const activator: Activator = new Activator({
      ...deps,
      owned,
      admission,
      forContainers: {
        store: store.containers,
        // A sandbox that loses its files when it stops must wait for a server to come and park it.
        minLingerMs: runtime.stopping || isThrowaway ? 0 : settings.park_days * DAY_MS,
        onLost: (lost, reason) => this.markEnded(lost, "lost", reason),
      },
      connectLink: (address) =>
        connectToPort(() => this.open({ tenant: address.tenant, settings }, address.containerId), peers, address),
    });
    this.store = store.containers;
    this.admission = admission;
    this.owned = owned;
    this.activator = activator;
    this.parking = new Parking({ ...deps, owned, admission, activator, activity });
    activity.setMaxListeners(0);
  }

  get running(): RunningContainer[] {
    return this.owned.all;
  }

  async engineCapacity(): Promise<Capacity> {
    this.capacity ??= await this.deps.runtime.describe();
    return this.capacity;
  }

  /** Fills in the defaults of a request and checks it. Nothing is created. */
  async plan(user: ContainerUser, request: ContainerOptions, isAuto: boolean): Promise<ContainerConfig> {
    const { runtime, snapshots } = this.deps;
    const config = resolveConfig(request, user.settings, await this.engineCapacity(), isAuto);
    for (const link of config.links ?? [])
      await this.open(user, link.container_id).catch(
        (error) => error instanceof OwnedByPeerError || Promise.reject(error),
      );
    if (config.snapshot) await snapshots.retrieve(user.tenant, config.snapshot.id);
    return { ...config, hostDir: runtime.hostDir };
  }

  /**
   * Stores a planned container and claims its sandbox, which may still be starting when this resolves.
   * Only `ContainerFactory` calls it, because a container's service must pass the gate first.
   */
  async add(
    user: ContainerUser,
    { id, config }: PlannedContainer,
    request: Pick<CreateContainerRequest, "name" | "network_policy" | "metadata">,
    { key, signal }: { key?: ContainerKey | undefined; signal: AbortSignal },
  ): Promise<RunningContainer> {
    const { pool, store } = this.deps;
    const use = oneContainer(config.spec);
    const releaseCapacity = await this.admission.admit(user, use, signal);

    const claim = pool.claim(config.spec);
    const now = Date.now();
    const row: ContainerRow = {
      id,
      tenant: user.tenant,
      name: request.name,
      status: "running",
      config: JSON.stringify({ ...config, needsResize: claim.needsResize, mayNotExist: !claim.wasWarm }),
      sandbox_id: claim.sandbox.id,
      owner: store.serverId,
      created_at: now,
      last_active_at: now,
      expires_at: now + idleMsOf(config),
      metadata: storeMetadata(request.metadata ?? {}),
      parked_bytes: 0,
      blob_id: null,
      session: null,
      conversation_id: null,
      ...key,
    };
    const container = this.activator.register(row, claim, releaseCapacity);
    try {
      await this.store.insert(row, this.admission.storedQuotaCheck(user.settings, use));
    } catch (error) {
      container.end();
      throw error;
    }
    claim.started.then(
      () => this.activity.emit("started", { wasWarm: container.wasWarm, ms: Date.now() - now }),
      (error) => this.remove(container, error).catch(() => {}),
    );
    this.activator.setUp(container, secretValues(request.network_policy));
    container.touch();
    return container;
  }

  /** Gives the container, which it wakes if need be, or throws the error that says why there is none. */
  async open(user: ContainerUser, id: string, signal?: AbortSignal): Promise<RunningContainer> {
    return (await this.find(user, id, signal)) ?? this.explainAbsence(user.tenant, id);
  }

  /** Like `open`, but resolves with nothing if the container is gone. */
  async find(
    user: ContainerUser,
    id: string,
    signal: AbortSignal = new AbortController().signal,
  ): Promise<RunningContainer | undefined> {
    do {
      const container = await this.findRunning(user.tenant, id);
      if (!container) continue;
      container.wasOpened = true;
      container.useCount++;
      return container;
    } while (await this.parking.wake(user, id, signal));
    return undefined;
  }

  /** Counts as activity for a container that runs, and leaves a parked one as it is. */
  async findRunning(tenant: string, id: string): Promise<RunningContainer | undefined> {
    const container = await this.owned.locate(tenant, id);
    if (!container) return undefined;
    await this.expireIfIdle(container);
    container.touch();
    return container.ended.aborted ? undefined : container;
  }

  async explainAbsence(tenant: string, id: string): Promise<never> {
    const row = await this.findRow(tenant, id);
    throw row.status === "lost" ? errors.containerLost(storedConfig(row).fate) : errors.containerExpired();
  }

  /** Whether the container runs or is parked. This does not count as activity. */
  async isAlive(tenant: string, id: string): Promise<boolean> {
    const row = (await this.owned.locate(tenant, id))?.row ?? (await this.store.find(tenant, id));
    return row !== undefined && this.present(row).status === "running";
  }

  async retrieve(tenant: string, id: string): Promise<Container> {
    return this.present((await this.findRunning(tenant, id))?.row ?? (await this.findRow(tenant, id)));
  }

  async list(tenant: string, query: ListContainersQuery): Promise<Page<Container>> {
    return toPage(
      (await this.store.list(tenant, query)).map((row) => this.present(row)),
      query.limit,
    );
  }

  /** Parks a container at once. One that is parked already stays so. */
  async park(tenant: string, id: string, options?: ParkOptions): Promise<Container> {
    const container = await this.owned.locate(tenant, id);
    if (container) await this.parking.parkNow(container, options);
    const row = await this.owned.transitions.run(id, () => this.findRow(tenant, id));
    const parked = this.present(row);
    return parked.status === "running" ? parked : this.explainAbsence(tenant, id);
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    const { owned } = this;
    const reason = errors.containerDeleted(id);
    await this.findRow(tenant, id);
    // A peer can wake the container meanwhile, and must then delete it itself.
    do {
      // The sandbox goes first: it may be what has filled the disk.
      (await owned.locate(tenant, id))?.end(reason);
      await owned.storeEnding(id, () =>
        owned.transitions.run(id, async () => {
          owned.peek(tenant, id)?.end(reason);
          const row = await this.store.delete(id, this.deps.servers.ownId);
          // The deletion stands without this record, for which a full disk may have no room.
          if (row) await this.deps.store.deletedContainers.put(toDeletedRow(row)).catch(() => {});
          if (row?.status === "parked") await this.parking.parked.discard(row);
        }),
      );
    } while (this.deps.servers.hasPeers && (await this.store.find(tenant, id)));
    return { id, object: "container.deleted", deleted: true };
  }

  async expireIfIdle(container: RunningContainer): Promise<void> {
    if (container.isPastDeadline) return this.endAtDeadline(container);
    if (!container.isOverdue || container.parksWhenIdle) return;
    // Only the sandbox knows of a command that an earlier server started.
    const isNeeded = await container.status().then(
      ({ runningCommands }) => runningCommands > 0,
      // Whoever paused the sandbox wants it kept as it is.
      (error) => hasErrorCode(error, "container_paused"),
    );
    if (isNeeded) container.touch();
    if (container.isOverdue) await this.markEnded(container, "expired");
  }

  /** Ends a container and keeps its record. */
  async markEnded(container: RunningContainer, status: "expired" | "lost", lostReason?: string): Promise<void> {
    if (container.ended.aborted) return;
    container.end(status === "lost" ? errors.containerLost(lostReason) : errors.containerExpired());
    const { row } = container;
    const changes = endingOf(row, status, lostReason, this.deps.settings);
    await this.owned.storeEnding(row.id, () => this.store.update(row, changes));
  }

  /** Leaves the sandboxes running for the next server. */
  disconnect(): void {
    this.parking.close();
    for (const container of this.running) container.detach();
  }

  async findRow(tenant: string, id: string): Promise<ContainerRow> {
    const row = await this.store.find(tenant, id);
    if (row) return row;
    const deleted = await this.deps.store.deletedContainers.find(tenant, id);
    throw deleted ? errors.containerDeleted(id, deleted.deleted_at) : errors.notFound("Container", id);
  }

  private async endAtDeadline(container: RunningContainer): Promise<void> {
    if (onIdleOf(container.config) === "expire") return this.markEnded(container, "expired");
    const outcome = await this.parking
      .tryToPark(container, { evenIfInUse: true })
      .catch((error) => (container.ended.aborted ? undefined : Promise.reject(error)));
    if (outcome === "too_large")
      await this.markEnded(
        container,
        "lost",
        "reached its timeout, and max_parked_disk or max_parked_containers left no room to park it",
      );
  }

  private present(row: ContainerRow): Container {
    const { owned } = this;
    return toContainerObject(
      owned.peek(row.tenant, row.id)?.row ?? (owned.hasEnded(row.id) ? { ...row, status: "expired" } : row),
    );
  }

  private async remove(container: RunningContainer, reason: ApiError): Promise<void> {
    if (container.state.type === "handed_over") return;
    container.end(reason);
    await this.owned.storeEnding(container.id, () => this.store.delete(container.id, container.row.owner));
  }
}
