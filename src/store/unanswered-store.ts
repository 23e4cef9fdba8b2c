import type { Database, UnansweredRow } from "./tables.js";

const MAX_IDENTICAL_REQUESTS = 100;

export class UnansweredStore {
  constructor(private readonly db: Database) {}

  async insert(row: UnansweredRow): Promise<void> {
    await this.db.insertInto("unanswered_requests").values(row).execute();
  }

  /** The newest come first. */
  find(tenant: string, fingerprint: string): Promise<UnansweredRow[]> {
    return this.db
      .selectFrom("unanswered_requests")
      .selectAll()
      .where((is) => is.and({ tenant, fingerprint }))
      .where("expires_at", ">", Date.now())
      .orderBy("response_id", "desc")
      .limit(MAX_IDENTICAL_REQUESTS)
      .execute();
  }

  async markCut(responseId: string, expires_at: number): Promise<void> {
    await this.db
      .updateTable("unanswered_requests")
      .set({ owner: null, expires_at })
      .where("response_id", "=", responseId)
      .execute();
  }

  async delete(responseId: string): Promise<void> {
    await this.db.deleteFrom("unanswered_requests").where("response_id", "=", responseId).execute();
  }

  async purge(now: number): Promise<void> {
    await this.db.deleteFrom("unanswered_requests").where("expires_at", "<", now).execute();
  }
}
