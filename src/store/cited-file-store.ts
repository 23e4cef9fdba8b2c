import { sql } from "kysely";
import type { CitedFileRow, Database } from "./tables.js";

export class CitedFileStore {
  constructor(private readonly db: Database) {}

  async insert(row: CitedFileRow): Promise<void> {
    await this.db.insertInto("cited_files").values(row).execute();
  }

  /** Resolves with the copy that has all of these values. */
  find(container_id: string, values: Partial<CitedFileRow>): Promise<CitedFileRow | undefined> {
    return this.db
      .selectFrom("cited_files")
      .selectAll()
      .where((is) => is.and({ ...values, container_id }))
      .executeTakeFirst();
  }

  use(containerId: string): Promise<{ files: number; bytes: number }> {
    return this.db
      .selectFrom("cited_files")
      .select([sql<number>`count(*)`.as("files"), sql<number>`cast(coalesce(sum(bytes), 0) as bigint)`.as("bytes")])
      .where("container_id", "=", containerId)
      .executeTakeFirstOrThrow();
  }

  /** Resolves with the ids that it deleted. */
  async delete(container_id: string, which: { id: string } | { path: string }): Promise<string[]> {
    const matching = this.db.deleteFrom("cited_files").where((is) => is.and({ ...which, container_id }));
    return (await matching.returning("id").execute()).map(({ id }) => id);
  }

  /** Deletes the copies whose containers have ended, and resolves with their ids. */
  async purge(): Promise<string[]> {
    const isAlive = sql<boolean>`exists (
      select 1 from containers where containers.id = cited_files.container_id and status in ('running', 'parked')
    )`;
    const rows = await this.db
      .deleteFrom("cited_files")
      .where((is) => is.not(isAlive))
      .returning("id")
      .execute();
    return rows.map(({ id }) => id);
  }

  async blobIds(): Promise<string[]> {
    return (await this.db.selectFrom("cited_files").select("id").execute()).map(({ id }) => id);
  }
}
