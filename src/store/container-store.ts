import type { ListContainersQuery } from "../protocol/containers.js";
import { batches, paged } from "./paging.js";
import type { ContainerFileRow, ContainerRow, Database } from "./tables.js";

export class ContainerStore {
  constructor(private readonly db: Database) {}

  async insert(row: ContainerRow): Promise<void> {
    await this.db.insertInto("containers").values(row).execute();
  }

  async update(id: string, changes: Partial<ContainerRow>): Promise<void> {
    await this.db.updateTable("containers").set(changes).where("id", "=", id).execute();
  }

  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("containers").where("id", "=", id).execute();
  }

  find(tenant: string, id: string): Promise<ContainerRow | undefined> {
    return this.ofTenant(tenant).where("id", "=", id).executeTakeFirst();
  }

  list(tenant: string, { name, ...page }: ListContainersQuery): Promise<ContainerRow[]> {
    return paged(name === undefined ? this.ofTenant(tenant) : this.ofTenant(tenant).where("name", "=", name), page);
  }

  /** Takes over the running containers of servers that have gone. */
  adopt(owner: string): Promise<ContainerRow[]> {
    return this.db
      .updateTable("containers")
      .set({ owner })
      .where("status", "=", "running")
      .where("owner", "!=", owner)
      .returningAll()
      .execute();
  }

  async purge(now: number): Promise<void> {
    await this.db
      .deleteFrom("containers")
      .where("status", "in", ["expired", "lost"])
      .where("expires_at", "<", now)
      .execute();
  }

  files(containerId: string): Promise<ContainerFileRow[]> {
    return this.db.selectFrom("container_files").selectAll().where("container_id", "=", containerId).execute();
  }

  findFile(containerId: string, key: "id" | "path", value: string): Promise<ContainerFileRow | undefined> {
    return this.db
      .selectFrom("container_files")
      .selectAll()
      .where("container_id", "=", containerId)
      .where(key, "=", value)
      .executeTakeFirst();
  }

  /** A path that already has an id keeps it. */
  async addFiles(rows: ContainerFileRow[]): Promise<void> {
    for (const batch of batches(rows)) {
      await this.db
        .insertInto("container_files")
        .values(batch)
        .onConflict((conflict) => conflict.columns(["container_id", "path"]).doNothing())
        .execute();
    }
  }

  async deleteFiles(ids: string[]): Promise<void> {
    for (const batch of batches(ids)) await this.db.deleteFrom("container_files").where("id", "in", batch).execute();
  }

  private ofTenant(tenant: string) {
    return this.db.selectFrom("containers").selectAll().where("tenant", "=", tenant);
  }
}
