import { type Kysely, sql } from "kysely";
import type { Tables } from "../tables.js";

/**
 * Matches the items that a prompt needs however old they are: instructions and compaction items. Quotes inside a JSON
 * string are escaped, so a user's text cannot match. A query uses the index only if it repeats this condition exactly.
 */
export const IS_PINNED = `(body like '%"role":"system"%' or body like '%"role":"developer"%' or body like '%"type":"compaction"%')`;

const STATEMENTS = `
create index items_pinned on items (parent_id, position) where ${IS_PINNED};
drop index items_by_id;
create index items_by_id on items (id, parent_id, position);
create table item_digests (
  parent_id text not null, position integer not null, digest text not null, primary key (parent_id, position),
  foreign key (parent_id, position) references items (parent_id, position) on delete cascade
);
create table command_outputs (
  response_id text not null references responses (id) on delete cascade, command_index integer not null,
  item_id text not null, body text not null, primary key (response_id, command_index)
);
alter table conversations add column changed_at bigint not null default 0;
alter table conversations add column deletions integer not null default 0;
create index conversations_by_tenant on conversations (tenant, id);
create index conversations_by_change on conversations (changed_at);
alter table skill_versions add column bytes bigint;
create index container_files_by_id on container_files (container_id, id)
`;

export async function up(db: Kysely<Tables>): Promise<void> {
  for (const statement of STATEMENTS.split(";")) await sql.raw(statement).execute(db);
  // Nothing says when a conversation last changed, so its retention time begins now.
  await db.updateTable("conversations").set({ changed_at: Date.now() }).execute();
}
