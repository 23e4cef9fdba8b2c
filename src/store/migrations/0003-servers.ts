import { type Kysely, sql } from "kysely";
import { isPostgres } from "../database/postgres.js";
import type { Tables } from "../tables.js";

const STATEMENTS = `
create table servers (id text primary key, url text not null, expires_at bigint not null);
create table rate_limits (key_id text primary key, restored_at double precision not null);
create index containers_by_owner on containers (owner) where status = 'running';
create index approvals_awaited on approvals (owner) where mode = 'operator' and taken = 0
`;

const NEW_COLUMNS = `
alter table approvals add column owner text;
alter table idempotency add column owner text
`;

/** A path can be longer than an entry of PostgreSQL's indexes. */
const FOR_POSTGRES = `
alter table container_files drop constraint container_files_container_id_path_key;
create unique index container_files_by_path on container_files (container_id, md5(path))
`;

export async function up(db: Kysely<Tables>): Promise<void> {
  for (const statements of [NEW_COLUMNS, STATEMENTS, ...(isPostgres(db) ? [FOR_POSTGRES] : [])])
    for (const statement of statements.split(";")) await sql.raw(statement).execute(db);
}
