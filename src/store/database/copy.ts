import { sql } from "kysely";
import { MARK_KEY } from "../data-dir/data-dir-mark.js";
import { LOCATION_KEY } from "../data-dir/database-location.js";
import type { Database, Tables } from "../tables.js";
import { isPostgres } from "./postgres.js";

/**
 * Each table's primary key, with parents before the tables that refer to them. The other tables describe only running
 * servers.
 */
const KEYS: Record<Exclude<keyof Tables, "servers" | "rate_limits">, string[]> = {
  meta: ["key"],
  keys: ["id"],
  containers: ["id"],
  deleted_containers: ["id"],
  previews: ["id"],
  container_files: ["id"],
  cited_files: ["id"],
  responses: ["id"],
  items: ["parent_id", "position"],
  item_digests: ["parent_id", "position"],
  command_outputs: ["response_id", "command_index"],
  events: ["response_id", "sequence_number"],
  handles: ["id"],
  conversations: ["id"],
  files: ["id"],
  snapshots: ["id"],
  skills: ["id"],
  skill_versions: ["id"],
  approvals: ["id"],
  unanswered_requests: ["response_id"],
  idempotency: ["tenant", "key_hash"],
};

/** An item can hold megabytes. */
const ROWS_AT_ONCE = 50;

type Row = Record<string, unknown>;

/** Copies one moment of a database into another of either kind, which has the same format and has not been used. */
export async function copyDatabase(from: Database, to: Database): Promise<void> {
  const reading = isPostgres(from) ? from.transaction().setIsolationLevel("repeatable read") : from.transaction();
  await reading.execute((source) =>
    to.transaction().execute(async (target) => {
      await target.deleteFrom("meta").execute();
      for (const [table, key] of Object.entries(KEYS)) await copyTable(source, target, table, key);
      await target.deleteFrom("meta").where("key", "in", [MARK_KEY, LOCATION_KEY]).execute();
    }),
  );
}

async function copyTable(source: Database, target: Database, table: string, key: string[]): Promise<void> {
  const order = sql.join(key.map(sql.ref));
  for (let after = sql`true`; ; ) {
    const page = sql<Row>`select * from ${sql.table(table)} where ${after} order by ${order} limit ${ROWS_AT_ONCE}`;
    const { rows } = await page.execute(source);
    const last = rows.at(-1);
    if (!last) return;
    await target.withTables<Record<string, Row>>().insertInto(table).values(rows).execute();
    after = sql`(${order}) > (${sql.join(key.map((column) => last[column]))})`;
  }
}

export async function isUnused(db: Database): Promise<boolean> {
  for (const table of [...Object.keys(KEYS).filter((name) => name !== "meta"), "servers"])
    if ((await sql`select 1 from ${sql.table(table)} limit 1`.execute(db)).rows.length > 0) return false;
  return true;
}
