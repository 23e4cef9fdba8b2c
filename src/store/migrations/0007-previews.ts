import { type Kysely, sql } from "kysely";
import type { Tables } from "../tables.js";

const STATEMENTS = `
create table previews (
  id text primary key, tenant text not null, container_id text not null, port integer not null, key_id text not null,
  created_at bigint not null, expires_at bigint not null
);
create index previews_by_container on previews (container_id);
create index previews_by_expiry on previews (expires_at);
create table deleted_containers (
  id text primary key, tenant text not null, summary text not null, deleted_at bigint not null
);
create index deleted_containers_by_tenant on deleted_containers (tenant, id);
create index deleted_containers_by_time on deleted_containers (deleted_at)
`;

export async function up(db: Kysely<Tables>): Promise<void> {
  for (const statement of STATEMENTS.split(";")) await sql.raw(statement).execute(db);
}
