import { EventEmitter } from "node:events";
import type { Caller } from "../access/caller.js";
import type { Peers } from "../peers/peers.js";
import { Elsewhere, type Servers } from "../peers/servers.js";
import { type Deletion, type Page, toPage } from "../protocol/common.js";
import type { Container, CreateContainerRequest, ListContainersQuery } from "../protocol/containers.js";
import { type ApiError, errors } from "../protocol/errors.js";
import { newId } from "../protocol/ids.js";
import type { Claim, Pool } from "../sandbox/pool.js";
import type { Capacity, Runtime } from "../sandbox/runtime.js";
import type { Settings } from "../settings/schema.js";
import type { Store } from "../store/store.js";
import type { ContainerRow } from "../store/tables.js";
import { eventually } from "../util/background-retry.js";
import { DAY_MS } from "../util/time.js";
import type { Activity } from "./activity.js";
import { Admission, storedQuotaCheck } from "./admission.js";
import { type ContainerConfig, resolveConfig, toContainerObject } from "./config.js";
import type { Snapshots } from "./files/snapshots.js";
import { attachLinks } from "./network/links.js";
import type { Networks } from "./network/networks.js";
import { Sessions } from "./owned-containers.js";
import { Session } from "./running-container.js";
import { attachService, requireShell } from "./service.js";
import { completeSandbox } from "./setup-steps.js";

export interface ContainersOptions {
  settings: Settings;
  store: Store;
  runtime: Runtime;
  pool: Pool;
  networks: Networks;
  snapshots: Snapshots;
  servers: Servers;
  peers: Peers;
}

/** The life of containers: each is a row in the store and, while it runs, a session that holds its sandbox. */
export class Containers {
  readonly activity: Activity = new EventEmitter();
  readonly sessions: Sessions;
  readonly peers: Peers;
  private readonly admission: Admission;
  private readonly store: Store["containers"];
  private capacity: Capacity | undefined;

  constructor(private readonly options: ContainersOptions) {
    this.admission = new Admission(options.settings);
    this.store = options.store.containers;
    this.sessions = new Sessions(this.store, options.servers, (rows) => this.revive(rows));
    this.peers = options.peers;
    this.activity.setMaxListeners(0);
  }

  get running(): Session[] {
    return this.sessions.all;
  }

  /** Resolves once the container is stored. Its sandbox may still be starting, which `Session.use` waits for. */
  async create(
    { tenant, settings }: Caller,
    request: CreateContainerRequest,
    signal: AbortSignal,
    id = newId("container"),
  ): Promise<Session> {
    const { runtime, pool, store } = this.options;
    this.capacity ??= await runtime.describe();
    const config = { ...resolveConfig(request, settings, this.capacity), hostDir: runtime.hostDir };
    for (const link of config.links ?? []) await this.assertRunning(tenant, link.container_id);
    if (config.snapshot) await this.options.snapshots.retrieve(tenant, config.snapshot.id);
    const checkQuota = store.isShared ? storedQuotaCheck(settings, config.spec.memoryBytes) : undefined;
    checkQuota?.(await this.store.running(tenant));
    const vacate = await this.admission.admit(tenant, config.spec.memoryBytes, settings, signal);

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
    const session = this.register(row, claim, vacate);
    try {
      await this.store.insert(row, checkQuota);
    } catch (error) {
      session.end();
      throw error;
    }
    claim.started.then(
      () => this.activity.emit("started", { wasWarm: claim.wasWarm ?? false, ms: Date.now() - now }),
      (error) => this.remove(session, error).catch(() => {}),
    );
    this.options.networks.attach(session, request.network_policy);
    this.furnish(session);
    session.touch();
    return session;
  }

  /** Gives the running container, or throws the error that says why there is none. */
  async open(tenant: string, id: string): Promise<Session> {
    return (await this.findRunning(tenant, id)) ?? this.explainAbsence(tenant, id);
  }

  async explainAbsence(tenant: string, id: string): Promise<never> {
    const { status, config } = await this.findRow(tenant, id);
    throw status === "lost"
      ? errors.containerLost((JSON.parse(config) as ContainerConfig).fate)
      : errors.containerExpired();
  }

  async findRunning(tenant: string, id: string): Promise<Session | undefined> {
    const session = await this.sessions.locate(tenant, id);
    if (!session) return undefined;
    await this.expireIfIdle(session);
    session.touch();
    return session.ended.aborted ? undefined : session;
  }

  async retrieve(tenant: string, id: string): Promise<Container> {
    return toContainerObject((await this.findRunning(tenant, id))?.row ?? (await this.findRow(tenant, id)));
  }

  async list(tenant: string, query: ListContainersQuery): Promise<Page<Container>> {
    const rows = await this.store.list(tenant, query);
    return toPage(
      rows.map((row) => toContainerObject(this.sessions.peek(tenant, row.id)?.row ?? row)),
      query.limit,
    );
  }

  async delete(tenant: string, id: string): Promise<Deletion> {
    await this.findRow(tenant, id);
    // The sandbox goes first: it may be what has filled the disk.
    (await this.sessions.locate(tenant, id))?.end(errors.notFound("Container", id));
    await eventually(() => this.store.delete(id));
    return { id, object: "container.deleted", deleted: true };
  }

  async expireIfIdle(session: Session): Promise<void> {
    if (!session.isOverdue) return;
    // Only the sandbox knows of a command that an earlier server started.
    const status = await session.status().catch(() => undefined);
    if (status?.runningCommands) session.touch();
    if (session.isOverdue) await this.retire(session, "expired");
  }

  /** Ends a container and keeps its record. */
  async retire(session: Session, status: "expired" | "lost", fate?: string): Promise<void> {
    if (session.ended.aborted) return;
    session.end(status === "lost" ? errors.containerLost(fate) : errors.containerExpired());
    const expires_at = Math.round(Date.now() + this.options.settings.retention_days * DAY_MS);
    const { row, config } = session;
    const changes = {
      status,
      expires_at,
      last_active_at: row.last_active_at,
      config: JSON.stringify({ ...config, fate }),
    };
    await eventually(() => this.store.update(row, changes));
  }

  /** Leaves the sandboxes running for the next server. */
  disconnect(): void {
    for (const session of this.running) session.letGo();
  }

  /** Channels are reopened on first use, or at once for a network. */
  private revive(rows: ContainerRow[]): void {
    const revived = rows.map((row) => {
      const { spec, mayNotExist }: ContainerConfig = JSON.parse(row.config);
      const vacate = this.admission.occupy(row.tenant, spec.memoryBytes);
      return this.register(
        row,
        this.options.pool.launcher.adopt(row.sandbox_id, mayNotExist ? spec : undefined),
        vacate,
      );
    });
    for (const session of revived) {
      session.claim.started.catch(() => this.retire(session, "lost", "could not be started")).catch(() => {});
      this.options.networks.attach(session);
      this.furnish(session);
    }
  }

  private async assertRunning(tenant: string, id: string): Promise<void> {
    await this.open(tenant, id).catch((error) => error instanceof Elsewhere || Promise.reject(error));
  }

  /** Sets what must be done, in this order, before the sandbox is used. Each step is safe to repeat. */
  private furnish(session: Session): void {
    completeSandbox(session, this.options.runtime);
    requireShell(session);
    this.options.snapshots.restoreInto(session);
    attachLinks(session, this);
    attachService(session);
  }

  private async remove(session: Session, reason: ApiError): Promise<void> {
    if (session.isHandedOver) return;
    session.end(reason);
    await eventually(() => this.store.delete(session.id));
  }

  private register(row: ContainerRow, claim: Claim, vacate: () => void): Session {
    const session = new Session(row, claim, {
      store: this.store,
      activity: this.activity,
      onLost: (lost, fate) => this.retire(lost, "lost", fate),
    });
    this.sessions.add(session);
    session.ended.addEventListener("abort", () => {
      if (session.isHandedOver) claim.sandbox.disconnect();
      else this.options.pool.launcher.discard(claim);
      vacate();
    });
    return session;
  }

  async findRow(tenant: string, id: string): Promise<ContainerRow> {
    const row = await this.store.find(tenant, id);
    if (!row) throw errors.notFound("Container", id);
    return row;
  }
}
