import { type Kysely, sql } from "kysely";
import type { Tables } from "../tables.js";

/** A row outlives its container's for a moment, so that the sweep can find its blob. */
const STATEMENTS = `
create table cited_files (
  id text primary key, container_id text not null, path text not null, source text not null, bytes bigint not null,
  sha256 text not null, created_at bigint not null
);
create index cited_files_by_container on cited_files (container_id)
`;

export async function up(db: Kysely<Tables>): Promise<void> {
  for (const statement of STATEMENTS.split(";")) await sql.raw(statement).execute(db);
}
