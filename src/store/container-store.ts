import { sql } from "kysely";
import type { PageQuery } from "../protocol/common.js";
import type { ListContainersQuery } from "../protocol/containers.js";
import { lock } from "./database/postgres.js";
import { batches, paged } from "./paging.js";
import type { ContainerRow, Database } from "./tables.js";

/** Spelled out, since a partial index is not used for a parameter. */
const IS_RUNNING = sql<boolean>`status = 'running'`;

const IS_PARKED = sql<boolean>`status = 'parked'`;
/** Whether the container's files exist only in its sandbox. */
const NEEDS_SANDBOX = sql<boolean>`(${IS_RUNNING} or (${IS_PARKED} and sandbox_id <> ''))`;

export type ContainerKey = { session: string } | { conversation_id: string };

/** Is shown the tenant's running containers, to which no other is added meanwhile. It can throw. */
export type QuotaCheck = (running: ContainerRow[]) => void;

export interface ParkedUse {
  tenant: string;
  containers: number;
  bytes: number;
}

export class ContainerStore {
  constructor(private readonly db: Database) {}

  /** Throws if a container that has not ended has the row's session key or conversation. */
  async insert(row: ContainerRow, check?: QuotaCheck): Promise<void> {
    const { tenant, session, conversation_id } = row;
    if (session) await this.freeKey(tenant, { session });
    if (conversation_id) await this.freeKey(tenant, { conversation_id });
    await this.withinQuota(tenant, check, (db) => db.insertInto("containers").values(row).execute());
  }

  findByKey(tenant: string, key: ContainerKey): Promise<ContainerRow | undefined> {
    return this.ofTenant(tenant)
      .where((is) => is.and(key))
      .executeTakeFirst();
  }

  /** Takes a key from a container that has ended. */
  async freeKey(tenant: string, key: ContainerKey): Promise<void> {
    await this.db
      .updateTable("containers")
      .set("session" in key ? { session: null } : { conversation_id: null })
      .where((is) => is.and({ tenant, ...key }))
      .where("status", "in", ["expired", "lost"])
      .execute();
  }

  running(tenant: string): Promise<ContainerRow[]> {
    return this.ofTenant(tenant).where(IS_RUNNING).execute();
  }

  /** Only while it runs, and only for its owner: a write that comes late changes nothing, and resolves with false. */
  async update({ id, owner }: ContainerRow, changes: Partial<ContainerRow>): Promise<boolean> {
    const { numUpdatedRows } = await this.db
      .updateTable("containers")
      .set(changes)
      .where((is) => is.and({ id, owner, status: "running" }))
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }

  /** Wakes or ends a parked container. If several servers try, only one gets the row. */
  unpark(
    { id, tenant, last_active_at }: ContainerRow,
    changes: Partial<ContainerRow>,
    check?: QuotaCheck,
  ): Promise<ContainerRow | undefined> {
    return this.withinQuota(tenant, check, (db) =>
      db
        .updateTable("containers")
        .set({ ...changes, parked_bytes: 0, blob_id: null })
        .where((is) => is.and({ id, last_active_at, status: "parked" }))
        .returningAll()
        .executeTakeFirst(),
    );
  }

  parkedUse(): Promise<ParkedUse[]> {
    return this.db
      .selectFrom("containers")
      .select([
        "tenant",
        sql<number>`count(*)`.as("containers"),
        sql<number>`cast(sum(parked_bytes) as bigint)`.as("bytes"),
      ])
      .where(IS_PARKED)
      .groupBy("tenant")
      .execute();
  }

  longestParked(tenant: string): Promise<ContainerRow | undefined> {
    return this.ofTenant(tenant).where(IS_PARKED).orderBy("last_active_at").limit(1).executeTakeFirst();
  }

  overdueParked(now: number, limit: number): Promise<ContainerRow[]> {
    return this.db
      .selectFrom("containers")
      .selectAll()
      .where(IS_PARKED)
      .where("expires_at", "<=", now)
      .limit(limit)
      .execute();
  }

  async blobIds(): Promise<string[]> {
    const rows = await this.db.selectFrom("containers").select("blob_id").where(IS_PARKED).execute();
    return rows.flatMap(({ blob_id }) => blob_id ?? []);
  }

  /** Resolves with the row that it deleted. A container that runs on another server than `owner` is left alone. */
  delete(id: string, owner: string): Promise<ContainerRow | undefined> {
    return this.db
      .deleteFrom("containers")
      .where("id", "=", id)
      .where((is) => is.or([is.not(IS_RUNNING), is("owner", "=", owner)]))
      .returningAll()
      .executeTakeFirst();
  }

  find(tenant: string, id: string): Promise<ContainerRow | undefined> {
    return this.ofTenant(tenant).where("id", "=", id).executeTakeFirst();
  }

  /** For a visitor who has no key, and so no tenant. */
  findInAnyTenant(id: string): Promise<ContainerRow | undefined> {
    return this.db.selectFrom("containers").selectAll().where("id", "=", id).executeTakeFirst();
  }

  list(
    tenant: string,
    { name, status, session, metadata = {}, ...page }: ListContainersQuery,
  ): Promise<ContainerRow[]> {
    if (session === null || metadata === null || session?.includes("\0")) return Promise.resolve([]);
    let matching = this.ofTenant(tenant).where((is) => is.and({ name, session }));
    if (status) matching = matching.where("status", "in", [status, "parked"]);
    for (const pair of Object.entries(metadata))
      matching = matching.where(sql<boolean>`replace(metadata, ${JSON.stringify(pair)}, '') <> metadata`);
    return paged(matching, page);
  }

  withStatus(tenant: string, statuses: ContainerRow["status"][], page: PageQuery): Promise<ContainerRow[]> {
    return paged(this.ofTenant(tenant).where("status", "in", statuses), page);
  }

  ownedBy(owner: string): Promise<ContainerRow[]> {
    return this.db.selectFrom("containers").selectAll().where("owner", "=", owner).where(IS_RUNNING).execute();
  }

  owners(): Promise<{ owner: string }[]> {
    return this.db.selectFrom("containers").select("owner").distinct().where(IS_RUNNING).execute();
  }

  /** Resolves with the running containers that this call, and no other, has moved. */
  transfer(from: string, to: string, which: { id: string } | { limit: number }): Promise<ContainerRow[]> {
    const theirs = this.db.selectFrom("containers").select("id").where("owner", "=", from).where(IS_RUNNING);
    return this.db
      .updateTable("containers")
      .set({ owner: to })
      .where("id", "in", "id" in which ? [which.id] : theirs.limit(which.limit))
      .where("owner", "=", from)
      .where(IS_RUNNING)
      .returningAll()
      .execute();
  }

  /** Resolves with those of these sandboxes that a container needs. */
  async sandboxesInUse(sandboxIds: string[]): Promise<Set<string>> {
    const inUse = new Set<string>();
    for (const batch of batches(sandboxIds)) {
      const rows = this.db
        .selectFrom("containers")
        .select("sandbox_id")
        .where("sandbox_id", "in", batch)
        .where(NEEDS_SANDBOX);
      for (const { sandbox_id } of await rows.execute()) inUse.add(sandbox_id);
    }
    return inUse;
  }

  async usesSandboxes(): Promise<boolean> {
    return Boolean(
      await this.db.selectFrom("containers").select("id").where(NEEDS_SANDBOX).limit(1).executeTakeFirst(),
    );
  }

  /** Begins each running container's idle time anew. */
  async renewAll(now: number): Promise<void> {
    await this.db
      .updateTable("containers")
      .set({ last_active_at: now, expires_at: sql`expires_at - last_active_at + ${now}` })
      .where(IS_RUNNING)
      .execute();
  }

  /** For a copy of an installation, whose sandboxes belong to the original. */
  async expireAllWithSandbox(expires_at: number): Promise<void> {
    await this.db
      .updateTable("containers")
      .set({ status: "expired", expires_at, parked_bytes: 0, blob_id: null })
      .where(NEEDS_SANDBOX)
      .execute();
  }

  async purge(now: number): Promise<void> {
    await this.db
      .deleteFrom("containers")
      .where("status", "in", ["expired", "lost"])
      .where("expires_at", "<", now)
      .execute();
  }

  private withinQuota<Result>(
    tenant: string,
    check: QuotaCheck | undefined,
    write: (db: Database) => Promise<Result>,
  ): Promise<Result> {
    if (!check) return write(this.db);
    return this.db.transaction().execute(async (db) => {
      await lock(db, `containers of ${tenant}`);
      check(await new ContainerStore(db).running(tenant));
      return write(db);
    });
  }

  private ofTenant(tenant: string) {
    return this.db.selectFrom("containers").selectAll().where("tenant", "=", tenant);
  }
}
