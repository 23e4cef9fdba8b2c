import { sql } from "kysely";
import type { ListApprovalsQuery } from "../protocol/approvals.js";
import { batches, paged } from "./paging.js";
import type { ApprovalRow, Database } from "./tables.js";

export class ApprovalStore {
  constructor(private readonly db: Database) {}

  async insert(row: ApprovalRow): Promise<void> {
    await this.db.insertInto("approvals").values(row).execute();
  }

  find(tenant: string, by: "id" | "call_id", value: string): Promise<ApprovalRow | undefined> {
    return this.ofTenant(tenant).where(by, "=", value).executeTakeFirst();
  }

  async findAll(tenant: string, ids: string[]): Promise<ApprovalRow[]> {
    const rows: ApprovalRow[] = [];
    for (const batch of batches(ids)) rows.push(...(await this.ofTenant(tenant).where("id", "in", batch).execute()));
    return rows;
  }

  list(tenant: string, { status, mode, ...page }: ListApprovalsQuery): Promise<ApprovalRow[]> {
    return paged(
      this.ofTenant(tenant).where((is) => is.and({ status, mode })),
      page,
    );
  }

  /** Returns the operator approvals that have not been acted on yet. */
  awaited(): Promise<ApprovalRow[]> {
    return this.db.selectFrom("approvals").selectAll().where(sql<boolean>`mode = 'operator' and taken = 0`).execute();
  }

  /** Only the first decision counts. Resolves with the row if this was it. */
  decide(
    id: string,
    decision: Pick<ApprovalRow, "status" | "decided_by" | "reason">,
  ): Promise<ApprovalRow | undefined> {
    return this.db
      .updateTable("approvals")
      .set({ ...decision, decided_at: Date.now() })
      .where((is) => is.and({ id, status: "pending" }))
      .returningAll()
      .executeTakeFirst();
  }

  /** Marks the decision as acted on. Resolves with true for exactly one caller. */
  async take(id: string): Promise<boolean> {
    const { numUpdatedRows } = await this.db
      .updateTable("approvals")
      .set({ taken: 1, resumption: null })
      .where((is) => is.and({ id, taken: 0 }))
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }

  overdue(now: number): Promise<ApprovalRow[]> {
    return this.db
      .selectFrom("approvals")
      .selectAll()
      .where("status", "=", "pending")
      .where("expires_at", "<", now)
      .execute();
  }

  async purge(decidedBefore: number): Promise<void> {
    await this.db.deleteFrom("approvals").where("decided_at", "<", decidedBefore).execute();
  }

  private ofTenant(tenant: string) {
    return this.db.selectFrom("approvals").selectAll().where("tenant", "=", tenant);
  }
}
