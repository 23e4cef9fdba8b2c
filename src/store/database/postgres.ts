import { Kysely, PostgresAdapter, PostgresDialect, sql } from "kysely";
import type { Database, Tables } from "../tables.js";
import { ConnectionPool, type PoolLimits } from "./postgres-pool.js";

const DEFAULT_LIMITS: PoolLimits = { connections: 10, idleConnections: 10, queryTimeoutMs: 120_000 };

/** Kysely's lock on migrations belongs to a session, and leaks behind a pooler. `migrate` takes one of its own. */
class Dialect extends PostgresDialect {
  override createAdapter(): PostgresAdapter {
    const skip = async () => {};
    return Object.assign(new PostgresAdapter(), { acquireMigrationLock: skip, releaseMigrationLock: skip });
  }
}

export class PostgresDatabase extends Kysely<Tables> {
  constructor(readonly pool: ConnectionPool) {
    super({ dialect: new Dialect({ pool }) });
  }
}

export async function openPostgres(url: string, limits: Partial<PoolLimits> = {}): Promise<PostgresDatabase> {
  return new PostgresDatabase(await ConnectionPool.open(url, { ...DEFAULT_LIMITS, ...limits }));
}

export const isPostgres = (db: Pick<Database, "getExecutor">): boolean =>
  db.getExecutor().adapter instanceof PostgresAdapter;

/** Takes a named lock until the transaction ends. SQLite needs none, since it has only one writer. */
export async function lock(transaction: Database, name: string): Promise<void> {
  if (isPostgres(transaction))
    await sql`select pg_advisory_xact_lock(hashtextextended(${name}, 0))`.execute(transaction);
}

export async function queryVersion(db: Database): Promise<string | undefined> {
  return (await sql<{ server_version: string }>`show server_version`.execute(db)).rows[0]?.server_version;
}
