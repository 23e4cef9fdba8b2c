import { Migrator, type MigratorProps, sql } from "kysely";
import { codeOf, messageOf } from "../../util/errors.js";
import * as initial from "../migrations/0001-initial.js";
import * as runningContainers from "../migrations/0002-running-containers.js";
import * as servers from "../migrations/0003-servers.js";
import * as boundedReads from "../migrations/0004-bounded-reads.js";
import * as lastingWork from "../migrations/0005-lasting-work.js";
import * as citedFiles from "../migrations/0006-cited-files.js";
import * as previews from "../migrations/0007-previews.js";
import * as snapshotSource from "../migrations/0008-snapshot-source.js";
import type { Database } from "../tables.js";
import { isPostgres, lock } from "./postgres.js";

/** A released migration never changes: add another. */
const MIGRATIONS = {
  "0001-initial": initial,
  "0002-running-containers": runningContainers,
  "0003-servers": servers,
  "0004-bounded-reads": boundedReads,
  "0005-lasting-work": lastingWork,
  "0006-cited-files": citedFiles,
  "0007-previews": previews,
  "0008-snapshot-source": snapshotSource,
};

const DUPLICATE_TABLE = "42P07";
const NO_PRIVILEGE = "42501";
const OWN_SCHEMA_ADVICE =
  "Give Shellyard a database of its own, or a role whose search_path is a schema of its own: 'create schema NAME authorization ROLE; alter role ROLE set search_path = NAME'.";

export function migrate(db: Database): Promise<void> {
  return isPostgres(db) ? db.connection().execute(migratePostgres) : runMigrations({ db });
}

/** All of it is one transaction under one lock, so servers that start together take turns, also behind a pooler. */
async function migratePostgres(db: Database): Promise<void> {
  // Kysely's migrator refuses one of Kysely's own transactions.
  await sql`begin`.execute(db);
  try {
    await lock(db, "shellyard migrations");
    await runMigrations({ db, disableTransactions: true, migrationTableSchema: await findSchema(db) });
    await sql`commit`.execute(db);
  } catch (error) {
    await sql`rollback`.execute(db);
    throw error;
  }
}

/** Returns the schema that has Shellyard's tables, or will get them. Kysely would take another schema's for its own. */
async function findSchema(db: Database): Promise<string> {
  const { rows } = await sql<{ name: string | null }>`
    select coalesce(
      (select nspname from pg_class join pg_namespace on pg_namespace.oid = relnamespace
        where pg_class.oid = to_regclass('skill_versions')),
      current_schema()
    ) as name`.execute(db);
  const name = rows[0]?.name;
  if (!name) throw new Error(`The database role has no schema that it may use. ${OWN_SCHEMA_ADVICE}`);
  return name;
}

async function runMigrations(options: Omit<MigratorProps, "provider">): Promise<void> {
  const provider = { getMigrations: async () => MIGRATIONS };
  const { error } = await new Migrator({ ...options, provider }).migrateToLatest();
  if (!error) return;
  if (codeOf(error) === NO_PRIVILEGE)
    throw new Error(
      `The database role may not make or use Shellyard's tables (${messageOf(error)}). ${OWN_SCHEMA_ADVICE}`,
    );
  const isUnknown = messageOf(error).includes("is missing");
  if (isUnknown && (await hasOurMigrations(options.db, options.migrationTableSchema)))
    throw new Error("The database was written by a newer Shellyard. Upgrade this one, or use another database.");
  if (!isUnknown && codeOf(error) !== DUPLICATE_TABLE) throw error;
  throw new Error(
    `Another application's tables are in the schema ${options.migrationTableSchema} (${messageOf(error)}). ${OWN_SCHEMA_ADVICE}`,
  );
}

async function hasOurMigrations(db: Database, schema = "main"): Promise<boolean> {
  const query = sql`select 1 from ${sql.id(schema, "kysely_migration")} where name = '0002-running-containers'`;
  return (await query.execute(db)).rows.length > 0;
}
