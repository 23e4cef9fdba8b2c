import type { Servers } from "../peers/servers.js";
import { errors } from "../protocol/errors.js";
import type { ContainerStore } from "../store/container-store.js";
import type { ContainerRow } from "../store/tables.js";
import { writeWithBackgroundRetry } from "../util/background-retry.js";
import { KeyedMutex } from "../util/mutex.js";
import type { RunningContainer } from "./running-container.js";

/** Adopt at most this many containers in a sweep, so that they spread over the servers. */
const ADOPTED_PER_SWEEP = 100;
/** Do not hand over a container that was used this recently: a request may be about to hold it. */
const SETTLED_AFTER_MS = 200;
/** No server has this id, so any may adopt what it owns. */
const NOBODY = "";

/**
 * The running containers that this server owns. It adopts those of servers that have gone, and hands its own over when
 * it stops.
 */
export class OwnedContainers {
  /** A container is parked, woken or deleted by one task at a time. */
  readonly transitions = new KeyedMutex();
  private readonly unstoredEndings = new Set<string>();
  private readonly byId = new Map<string, RunningContainer>();
  private adopting: Promise<unknown> = Promise.resolve();
  /** Set when a transfer has failed, because the store may have made the change anyway. */
  private mayOwnMore = false;

  constructor(
    private readonly store: ContainerStore,
    private readonly servers: Servers,
    /** Makes a `RunningContainer` of each row, and adds it here. */
    private readonly adoptRows: (rows: ContainerRow[]) => void,
  ) {}

  get all(): RunningContainer[] {
    return [...this.byId.values()];
  }

  add(container: RunningContainer): void {
    this.byId.set(container.id, container);
    container.ended.addEventListener("abort", () => this.byId.delete(container.id));
  }

  /** Returns a container only if this server already owns it. */
  peek(tenant: string, id: string): RunningContainer | undefined {
    const container = this.byId.get(id);
    return container?.tenant === tenant ? container : undefined;
  }

  /** Adopts it if its owner has gone, and throws `OwnedByPeerError` if another has it. This does not count as activity. */
  async locate(tenant: string, id: string): Promise<RunningContainer | undefined> {
    const { servers } = this;
    while (servers.hasPeers && !this.peek(tenant, id)) {
      const row = await this.store.find(tenant, id);
      if (row?.status !== "running") break;
      await servers.assertNotOwnedByPeer(row.owner);
      if (servers.isStopping) throw errors.stopping();
      if (row.owner === servers.ownId) {
        await this.adopting;
        await this.adoptOwn();
        break;
      }
      await this.adopt(this.store.transfer(row.owner, servers.ownId, { id }));
    }
    return this.peek(tenant, id);
  }

  /** Whether a container has ended although its row does not say so yet, as on a full disk. */
  hasEnded(id: string): boolean {
    return this.unstoredEndings.has(id);
  }

  /** Call it as soon as a container has ended. A write that fails is tried again in the background. */
  storeEnding(id: string, write: () => Promise<unknown>): Promise<void> {
    this.unstoredEndings.add(id);
    return writeWithBackgroundRetry(async () => {
      await write();
      this.unstoredEndings.delete(id);
    });
  }

  async adoptOrphans(): Promise<void> {
    const limit = this.servers.hasPeers ? ADOPTED_PER_SWEEP : Number.MAX_SAFE_INTEGER;
    await this.adoptOwn();
    for (const { owner } of await this.servers.orphans(await this.store.owners()))
      await this.adopt(this.store.transfer(owner, this.servers.ownId, { limit }));
  }

  /** Hands over every container that is not in use. A stopping server calls it. */
  async handOverIdle(): Promise<void> {
    for (const container of this.all)
      if (Date.now() - container.row.last_active_at >= SETTLED_AFTER_MS) await this.handOver(container);
  }

  /** Gives a container up for a peer to adopt, unless it is in use. */
  async handOver(container: RunningContainer | undefined): Promise<void> {
    if (!container || container.isHeld || container.ended.aborted) return;
    const { row } = container;
    container.detach();
    await this.store.update(row, { owner: NOBODY, last_active_at: row.last_active_at, expires_at: row.expires_at });
  }

  private async adoptOwn(): Promise<void> {
    if (!this.mayOwnMore) return;
    this.mayOwnMore = false;
    const isSettled = ({ id }: ContainerRow) => !this.transitions.isBusy(id) && !this.hasEnded(id);
    await this.adopt(this.store.ownedBy(this.servers.ownId).then((rows) => rows.filter(isSettled)));
  }

  /** The store gives each row to one server, however many ask at once. */
  private adopt(transfer: Promise<ContainerRow[]>): Promise<void> {
    const adoption = transfer.then(
      (rows) => this.adoptRows(rows.filter(({ id }) => !this.byId.has(id))),
      (error) => {
        this.mayOwnMore = true;
        throw error;
      },
    );
    this.adopting = Promise.allSettled([this.adopting, adoption]).then(() => {});
    return adoption;
  }
}
