import { type Kysely, sql } from "kysely";
import type { Tables } from "../tables.js";

const STATUSES = ["queued", "in_progress", "completed", "incomplete", "failed", "cancelled"];

/** A response's own status is among the first keys of its body, before anything that a client wrote. */
const STATUS_IN_BODY = STATUSES.map(
  (status) => `when substr(body, 1, 200) like '%"status":"${status}"%' then '${status}'`,
).join(" ");

const STATEMENTS = `
alter table containers add column session text;
alter table containers add column conversation_id text;
alter table containers add column metadata text not null default '[]';
alter table containers add column parked_bytes bigint not null default 0;
alter table containers add column blob_id text;
create unique index containers_by_session on containers (tenant, session) where session is not null;
create unique index containers_by_conversation on containers (tenant, conversation_id) where conversation_id is not null;
create index containers_by_sandbox on containers (sandbox_id);
create index containers_parked on containers (tenant, last_active_at, parked_bytes) where status = 'parked';
alter table responses add column status text;
update responses set status = case ${STATUS_IN_BODY} end;
create index responses_by_tenant on responses (tenant, id);
create index responses_by_status on responses (tenant, status, id);
create index responses_by_container on responses (container_id, id) where container_id is not null;
create table unanswered_requests (
  response_id text primary key, tenant text not null, fingerprint text not null, container_id text, owner text,
  started_at bigint not null, expires_at bigint not null
);
create index unanswered_by_fingerprint on unanswered_requests (fingerprint)
`;

export async function up(db: Kysely<Tables>): Promise<void> {
  for (const statement of STATEMENTS.split(";")) await sql.raw(statement).execute(db);
}
