import type { Database, PreviewRow } from "./tables.js";

export class PreviewStore {
  constructor(private readonly db: Database) {}

  async insert(row: PreviewRow): Promise<void> {
    await this.db.insertInto("previews").values(row).execute();
  }

  find(id: string): Promise<PreviewRow | undefined> {
    return this.live().where("id", "=", id).executeTakeFirst();
  }

  /** Newest first. */
  list(containerId: string): Promise<PreviewRow[]> {
    return this.live().where("container_id", "=", containerId).orderBy("id", "desc").execute();
  }

  async delete(id: string): Promise<void> {
    await this.db.deleteFrom("previews").where("id", "=", id).execute();
  }

  async purge(now: number): Promise<void> {
    await this.db.deleteFrom("previews").where("expires_at", "<=", now).execute();
  }

  private live() {
    return this.db.selectFrom("previews").selectAll().where("expires_at", ">", Date.now());
  }
}
