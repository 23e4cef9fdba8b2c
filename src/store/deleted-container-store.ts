import type { PageQuery } from "../protocol/common.js";
import { paged } from "./paging.js";
import type { Database, DeletedContainerRow } from "./tables.js";

export class DeletedContainerStore {
  constructor(private readonly db: Database) {}

  /** A create that is repeated with an `Idempotency-Key` can use an id again. */
  async put(row: DeletedContainerRow): Promise<void> {
    await this.db
      .insertInto("deleted_containers")
      .values(row)
      .onConflict((conflict) => conflict.column("id").doUpdateSet(row))
      .execute();
  }

  find(tenant: string, id: string): Promise<DeletedContainerRow | undefined> {
    return this.ofTenant(tenant).where("id", "=", id).executeTakeFirst();
  }

  list(tenant: string, page: PageQuery): Promise<DeletedContainerRow[]> {
    return paged(this.ofTenant(tenant), page);
  }

  async purge(before: number): Promise<void> {
    await this.db.deleteFrom("deleted_containers").where("deleted_at", "<", before).execute();
  }

  private ofTenant(tenant: string) {
    return this.db.selectFrom("deleted_containers").selectAll().where("tenant", "=", tenant);
  }
}
