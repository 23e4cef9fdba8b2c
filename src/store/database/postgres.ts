import { Kysely, PostgresAdapter, PostgresDialect, sql } from "kysely";
import { errors } from "../../protocol/errors.js";
import { codeOf, messageOf } from "../../util/errors.js";
import type { Database } from "../tables.js";

const CONNECTIONS = 10;
const CONNECT_TIMEOUT_MS = 10_000;
/** A server that freezes inside a transaction must not hold its locks against the others for long. */
const IDLE_TRANSACTION_MS = 60_000;
/** A connection that the network has dropped in silence would otherwise never fail. */
const QUERY_TIMEOUT_MS = 120_000;

/** The URL without its password. */
export function describeDatabase(url: string): string {
  const { host, pathname, searchParams } = new URL(url);
  return (host || searchParams.get("host")) + pathname;
}

export async function openPostgres(url: string, connections = CONNECTIONS): Promise<Database> {
  const { Pool, TypeOverrides, types } = (await import("pg")).default;
  // Times and sizes are bigint, and far below 2^53.
  const numbers = new TypeOverrides();
  numbers.setTypeParser(types.builtins.INT8, Number);
  const pool = new Pool({
    connectionString: url,
    application_name: "shellyard",
    max: connections,
    types: numbers,
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    idle_in_transaction_session_timeout: IDLE_TRANSACTION_MS,
    query_timeout: QUERY_TIMEOUT_MS,
  });
  // A broken connection fails its query, and the pool replaces it.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));

  const connect = () =>
    pool.connect().catch((error) => {
      throw errors.databaseUnavailable(describeDatabase(url), messageOf(error) || String(codeOf(error)));
    });
  return new Kysely({ dialect: new PostgresDialect({ pool: { connect, end: () => pool.end() } }) });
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
