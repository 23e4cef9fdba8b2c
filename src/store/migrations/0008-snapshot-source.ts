import { type Kysely, sql } from "kysely";
import type { Tables } from "../tables.js";

export async function up(db: Kysely<Tables>): Promise<void> {
  await sql`alter table snapshots add column source text`.execute(db);
}
