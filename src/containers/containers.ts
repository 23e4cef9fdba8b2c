import { EventEmitter } from "node:events";
import type { Caller } from "../access/caller.js";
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
import type { Claim, Pool } from "../sandbox/pool.js";
import type { Capacity, Runtime } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { Store } from "../store/store.js";
import type { ContainerRow } from "../store/tables.js";
import { writeWithBackgroundRetry } from "../util/background-retry.js";
import { DAY_MS } from "../util/time.js";
import type { Activity } from "./activity.js";
import { Admission, storedQuotaCheck } from "./admission.js";
import type { PlannedContainer } from "./config.js";
import { type ContainerConfig, resolveConfig, storedConfig, toContainerObject } from "./config.js";
import type { Snapshots } from "./files/snapshots.js";
import { attachLinks } from "./network/links.js";
import type { Networks } from "./network/networks.js";
import { connectToPort } from "./network/ports.js";
import { OwnedContainers } from "./owned-containers.js";
import { RunningContainer } from "./running-container.js";
import { SANDBOX } from "./sandbox-handle.js";
import { attachService } from "./service.js";
import { finishSandboxStart, requireShell } from "./setup-steps.js";

export interface ContainersDeps {
  settings: Settings;
  store: Store;
  runtime: Runtime;
  pool: Pool;
  networks: Networks;
  snapshots: Snapshots;
  servers: Servers;
  peers: Peers;
}

/** The life of containers. Each is a row in the store and, while this server owns it, a `RunningContainer`. */
export class Containers {
  readonly activity: Activity = new EventEmitter();
  readonly owned: OwnedContainers;
  private readonly admission: Admission;
  private readonly store: Store["containers"];
  private capacity: Capacity | undefined;

  constructor(private readonly deps: ContainersDeps) {
    this.admission = new Admission(deps.settings);
    this.store = deps.store.containers;
    this.owned = new OwnedContainers(this.store, deps.servers, (rows) => this.adoptRows(rows));

    this.activity.setMaxListeners(0);
  }

  get running(): RunningContainer[] {
    return this.owned.all;
  }

  /** Fills in the defaults of a request and checks it. Nothing is created. */
  async plan({ tenant, settings }: Caller, request: ContainerOptions): Promise<ContainerConfig> {
    const { runtime, snapshots } = this.deps;
    this.capacity ??= await runtime.describe();
    const config = { ...resolveConfig(request, settings, this.capacity), hostDir: runtime.hostDir };
    for (const link of config.links ?? []) await this.assertRunning(tenant, link.container_id);
    if (config.snapshot) await snapshots.retrieve(tenant, config.snapshot.id);
    return config;
  }

  /**
   * Stores a planned container and claims its sandbox, which may still be starting when this resolves.
   * Only `ContainerFactory` calls it, because a container's service must pass the gate first.
   */
  async add(
    { tenant, settings }: Caller,
    { id, config }: PlannedContainer,
    request: Pick<CreateContainerRequest, "name" | "network_policy">,
    signal: AbortSignal,
  ): Promise<RunningContainer> {
    const { pool, store } = this.deps;
    const checkQuota = store.isShared ? storedQuotaCheck(settings, config.spec.memoryBytes) : undefined;
    checkQuota?.(await this.store.running(tenant));
    const releaseCapacity = await this.admission.admit(tenant, config.spec.memoryBytes, settings, signal);

    const claim = pool.claim(config.spec);
    const now = Date.now();
    const row: ContainerRow = {
      id,
      tenant,
      name: request.name,
      status: "running",
      config: JSON.stringify({ ...config, needsResize: claim.needsResize, mayNotExist: !claim.wasWarm }),
      sandbox_id: claim.sandbox.id,
      owner: store.serverId,
      created_at: now,
      last_active_at: now,
      expires_at: now + Math.round(config.idleMinutes * 60_000),
    };
    const container = this.register(row, claim, releaseCapacity);
    try {
      await this.store.insert(row, checkQuota);
    } catch (error) {
      container.end();
      throw error;
    }
    claim.started.then(
      () => this.activity.emit("started", { wasWarm: container.wasWarm, ms: Date.now() - now }),
      (error) => this.remove(container, error).catch(() => {}),
    );
    this.deps.networks.attach(container, request.network_policy);
    this.registerSetupSteps(container);
    container.touch();
    return container;
  }

  /** Gives the running container, or throws the error that says why there is none. */
  async open(tenant: string, id: string): Promise<RunningContainer> {
    return (await this.findRunning(tenant, id)) ?? this.explainAbsence(tenant, id);
  }

  async explainAbsence(tenant: string, id: string): Promise<never> {
    const row = await this.findRow(tenant, id);
    throw row.status === "lost" ? errors.containerLost(storedConfig(row).fate) : errors.containerExpired();
  }

  async findRunning(tenant: string, id: string): Promise<RunningContainer | undefined> {
    const container = await this.owned.locate(tenant, id);
    if (!container) return undefined;
    await this.expireIfIdle(container);
    container.touch();
    return container.ended.aborted ? undefined : container;
  }

  async retrieve(tenant: string, id: string): Promise<Container> {
    const running = await this.findRunning(tenant, id);
    // The row can still say "running" if the disk was full when the container ended.
    return toContainerObject(running?.row ?? { ...(await this.findRow(tenant, id)), status: "expired" });
  }

  async list(tenant: string, query: ListContainersQuery): Promise<Page<Container>> {
    const rows = await this.store.list(tenant, query);
    return toPage(
      rows.map((row) => toContainerObject(this.owned.peek(tenant, row.id)?.row ?? row)),
      query.limit,
    );
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    await this.findRow(tenant, id);
    // The sandbox goes first: it may be what has filled the disk.
    (await this.owned.locate(tenant, id))?.end(errors.notFound("Container", id));
    await writeWithBackgroundRetry(() => this.store.delete(id));
    return { id, object: "container.deleted", deleted: true };
  }

  async expireIfIdle(container: RunningContainer): Promise<void> {
    if (!container.isOverdue) return;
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
    const expires_at = Math.round(Date.now() + this.deps.settings.retention_days * DAY_MS);
    const { row, config } = container;
    const changes = {
      status,
      expires_at,
      last_active_at: row.last_active_at,
      config: JSON.stringify({ ...config, fate: lostReason }),
    };
    await writeWithBackgroundRetry(() => this.store.update(row, changes));
  }

  /** Leaves the sandboxes running for the next server. */
  disconnect(): void {
    for (const container of this.running) container.detach();
  }

  /** Takes over stored containers. A channel is reopened on first use, or at once if the container has a network. */
  private adoptRows(rows: ContainerRow[]): void {
    const adopted = rows.map((row) => {
      const { spec, mayNotExist } = storedConfig(row);
      const releaseCapacity = this.admission.occupy(row.tenant, spec.memoryBytes);
      return this.register(
        row,
        this.deps.pool.launcher.adopt(row.sandbox_id, mayNotExist ? spec : undefined),
        releaseCapacity,
      );
    });
    for (const container of adopted) {
      container[SANDBOX].claim.started
        .catch(() => this.markEnded(container, "lost", "could not be started"))
        .catch(() => {});
      this.deps.networks.attach(container);
      this.registerSetupSteps(container);
    }
  }

  private async assertRunning(tenant: string, id: string): Promise<void> {
    await this.open(tenant, id).catch((error) => error instanceof OwnedByPeerError || Promise.reject(error));
  }

  /** Registers, in order, what must be done before the sandbox is used. Each step is safe to repeat. */
  private registerSetupSteps(container: RunningContainer): void {
    finishSandboxStart(container, this.deps.runtime);
    requireShell(container);
    this.deps.snapshots.restoreInto(container);
    attachLinks(container, {
      hold: (id) => this.owned.peek(container.tenant, id)?.hold(),
      connect: (address) => connectToPort(this, this.deps.peers, address),
    });
    attachService(container);
  }

  private async remove(container: RunningContainer, reason: ApiError): Promise<void> {
    if (container.state.type === "handed_over") return;
    container.end(reason);
    await writeWithBackgroundRetry(() => this.store.delete(container.id));
  }

  private register(row: ContainerRow, claim: Claim, releaseCapacity: () => void): RunningContainer {
    const container = new RunningContainer(row, claim, {
      store: this.store,

      onLost: (lost, lostReason) => this.markEnded(lost, "lost", lostReason),
    });
    this.owned.add(container);
    container.ended.addEventListener("abort", () => {
      if (container.state.type === "handed_over") claim.sandbox.disconnect();
      else this.deps.pool.launcher.discard(claim);
      releaseCapacity();
    });
    return container;
  }

  async findRow(tenant: string, id: string): Promise<ContainerRow> {
    const row = await this.store.find(tenant, id);
    if (!row) throw errors.notFound("Container", id);
    return row;
  }
}
