import { sql } from "kysely";
import type { PageQuery } from "../protocol/common.js";
import { batches, paged } from "./paging.js";
import type { ContainerFileRow, Database } from "./tables.js";

const startsWith = (prefix: string) => sql<boolean>`substr(path, 1, ${[...prefix].length}) = ${prefix}`;

/** Gives each path in a container its lasting id. */
export class ContainerFileStore {
  constructor(private readonly db: Database) {}

  findFile(containerId: string, id: string): Promise<ContainerFileRow | undefined> {
    return this.selectFiles(containerId).where("id", "=", id).executeTakeFirst();
  }

  listFiles(containerId: string, pathPrefix: string, page: PageQuery): Promise<ContainerFileRow[]> {
    return paged(this.selectFiles(containerId).where(startsWith(pathPrefix)), page);
  }

  findUserFile(containerId: string, pathPrefixes: string[]): Promise<ContainerFileRow | undefined> {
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
}
