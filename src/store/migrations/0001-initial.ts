import { type Kysely, sql } from "kysely";

/** SQL that SQLite and PostgreSQL both accept. */
const STATEMENTS = `
  create table meta (key text primary key, value text not null);

  create table containers (
    id text primary key, tenant text not null, name text not null, status text not null, config text not null,
    sandbox_id text not null, owner text not null, created_at bigint not null, last_active_at bigint not null,
    expires_at bigint not null
  );
  create index containers_by_tenant on containers (tenant, id);
  create index containers_by_name on containers (tenant, name, id);
  create index containers_by_deadline on containers (status, expires_at);

  create table container_files (
    id text primary key, container_id text not null references containers (id) on delete cascade,
    path text not null, source text not null, created_at bigint not null, unique (container_id, path)
  );

  create table responses (
    id text primary key, tenant text not null, owner text, previous_id text, container_id text,
    body text not null, expires_at bigint not null
  );
  create index responses_running on responses (owner) where owner is not null;
  create index responses_by_previous on responses (previous_id) where previous_id is not null;
  create index responses_by_deadline on responses (expires_at);

  create table items (
    parent_id text not null, position integer not null, id text not null, tenant text not null, side text not null,
    body text not null, primary key (parent_id, position)
  );
  create index items_by_id on items (id);

  create table events (
    response_id text not null references responses (id) on delete cascade, sequence_number integer not null,
    body text not null, primary key (response_id, sequence_number)
  );

  create table handles (
    id text primary key, tenant text not null, step text not null, container_id text, carry text,
    expires_at bigint not null
  );
  create index handles_by_deadline on handles (expires_at);

  create table conversations (id text primary key, tenant text not null, metadata text not null, created_at bigint not null);

  create table files (
    id text primary key, tenant text not null, filename text not null, purpose text not null, bytes bigint not null,
    created_at bigint not null, expires_at bigint
  );
  create index files_by_tenant on files (tenant, id);
  create index files_by_deadline on files (expires_at) where expires_at is not null;

  create table snapshots (
    id text primary key, tenant text not null, name text, bytes bigint not null, created_at bigint not null,
    expires_at bigint
  );
  create index snapshots_by_tenant on snapshots (tenant, id);
  create index snapshots_by_deadline on snapshots (expires_at) where expires_at is not null;

  create table skills (
    id text primary key, tenant text not null, default_version integer not null,
    last_issued_version integer not null, created_at bigint not null
  );
  create index skills_by_tenant on skills (tenant, id);

  create table skill_versions (
    id text primary key, skill_id text not null references skills (id) on delete cascade, version integer not null,
    name text not null, description text not null, created_at bigint not null, unique (skill_id, version)
  );

  create table keys (
    id text primary key, hash text not null unique, name text not null, tenant text not null, role text not null,
    settings text not null, created_at bigint not null, revoked_at bigint
  );

  create table approvals (
    id text primary key, tenant text not null, mode text not null, status text not null, taken integer not null,
    call_id text not null unique, call text not null, container_id text, response_id text, resumption text,
    requested_by text not null, decided_by text, reason text, created_at bigint not null, decided_at bigint,
    expires_at bigint not null
  );
  create index approvals_by_tenant on approvals (tenant, id);
  create index approvals_by_deadline on approvals (status, expires_at);
  create index approvals_by_decision on approvals (decided_at);

  create table idempotency (
    tenant text not null, key_hash text not null, fingerprint text not null, subject_id text not null, answer text,
    expires_at bigint not null, primary key (tenant, key_hash)
  );
  create index idempotency_by_deadline on idempotency (expires_at)
`;

export async function up(db: Kysely<unknown>): Promise<void> {
  for (const statement of STATEMENTS.split(";")) await sql.raw(statement).execute(db);
}
