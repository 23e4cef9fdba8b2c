import { sql } from "kysely";
import type { PageQuery } from "../protocol/common.js";
import type { ListContainersQuery } from "../protocol/containers.js";
import { lock } from "./database/postgres.js";
import { batches, paged } from "./paging.js";
import type { ContainerFileRow, ContainerRow, Database } from "./tables.js";

/** Spelled out, since a partial index is not used for a parameter. */
const IS_RUNNING = sql<boolean>`status = 'running'`;

export class ContainerStore {
  constructor(private readonly db: Database) {}

  /** `check` is shown the tenant's running containers, which no other insert changes meanwhile. It can throw. */
  async insert(row: ContainerRow, check?: (running: ContainerRow[]) => void): Promise<void> {
    if (!check) return void (await this.db.insertInto("containers").values(row).execute());
    await this.db.transaction().execute(async (db) => {
      await lock(db, `containers of ${row.tenant}`);
      const store = new ContainerStore(db);
      check(await store.running(row.tenant));
      await store.insert(row);
    });
  }

  running(tenant: string): Promise<ContainerRow[]> {
    return this.ofTenant(tenant).where(IS_RUNNING).execute();
  }

  /** Only while it runs, and only for its owner: a write that comes late changes nothing. */
  async update({ id, owner }: ContainerRow, changes: Partial<ContainerRow>): Promise<void> {
    await this.db
      .updateTable("containers")
      .set(changes)
      .where((is) => is.and({ id, owner, status: "running" }))
      .execute();
  }

  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("containers").where("id", "=", id).execute();
  }

  find(tenant: string, id: string): Promise<ContainerRow | undefined> {
    return this.ofTenant(tenant).where("id", "=", id).executeTakeFirst();
  }

  list(tenant: string, { name, status, ...page }: ListContainersQuery): Promise<ContainerRow[]> {
    const matching = this.ofTenant(tenant).where((is) => is.and({ name, status }));
    return paged(matching, page);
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

  async sandboxesInUse(): Promise<Set<string>> {
    const rows = await this.db.selectFrom("containers").select("sandbox_id").where(IS_RUNNING).execute();
    return new Set(rows.map(({ sandbox_id }) => sandbox_id));
  }

  /** Begins each running container's idle time anew. */
  async renewAll(now: number): Promise<void> {
    await this.db
      .updateTable("containers")
      .set({ last_active_at: now, expires_at: sql`expires_at - last_active_at + ${now}` })
      .where(IS_RUNNING)
      .execute();
  }

  async expireAll(expires_at: number): Promise<void> {
    await this.db.updateTable("containers").set({ status: "expired", expires_at }).where(IS_RUNNING).execute();
  }

  async purge(now: number): Promise<void> {
    await this.db
      .deleteFrom("containers")
      .where("status", "in", ["expired", "lost"])
      .where("expires_at", "<", now)
      .execute();
  }

  findFile(containerId: string, id: string): Promise<ContainerFileRow | undefined> {
    return this.selectFiles(containerId).where("id", "=", id).executeTakeFirst();
  }

  listFiles(containerId: string, page: PageQuery): Promise<ContainerFileRow[]> {
    return paged(this.selectFiles(containerId), page);
  }

  findUserFile(containerId: string, pathPrefixes: string[]): Promise<ContainerFileRow | undefined> {
    const startsWith = (prefix: string) => sql<boolean>`substr(path, 1, ${prefix.length}) = ${prefix}`;
    return this.selectFiles(containerId)
      .where("source", "=", "user")
      .where((row) => row.or(pathPrefixes.map(startsWith)))
      .executeTakeFirst();
  }

  async filesAt(containerId: string, paths: string[]): Promise<Map<string, ContainerFileRow>> {
    const rows = new Map<string, ContainerFileRow>();
    for (const batch of batches(paths)) {
      for (const row of await this.selectFiles(containerId).where("path", "in", batch).execute())
        rows.set(row.path, row);
    }
    return rows;
  }

  /** Resolves with the row as it is stored: a path that already has an id keeps it, and takes the new source. */
  async putFile(row: ContainerFileRow): Promise<ContainerFileRow> {
    const { container_id, path, source } = row;
    await this.addFiles([row]);
    return this.db
      .updateTable("container_files")
      .set({ source })
      .where((is) => is.and({ container_id, path }))
      .returningAll()
      .executeTakeFirstOrThrow();
  }

  /** A path that already has an id keeps it. */
  async addFiles(rows: ContainerFileRow[]): Promise<void> {
    for (const batch of batches(rows)) {
      await this.db
        .insertInto("container_files")
        .values(batch)
        .onConflict((conflict) => conflict.doNothing())
        .execute();
    }
  }

  async deleteFile(id: string): Promise<void> {
    await this.db.deleteFrom("container_files").where("id", "=", id).execute();
  }

  private selectFiles(containerId: string) {
    return this.db.selectFrom("container_files").selectAll().where("container_id", "=", containerId);
  }

  private ofTenant(tenant: string) {
    return this.db.selectFrom("containers").selectAll().where("tenant", "=", tenant);
  }
}
