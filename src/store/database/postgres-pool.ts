import type { PostgresPool, PostgresPoolClient } from "kysely";
import type { Pool, PoolClient } from "pg";
import { errors } from "../../protocol/errors.js";
import { codeOf, messageOf } from "../../util/errors.js";
import { waitAtMost } from "../../util/signals.js";

const CONNECT_TIMEOUT_MS = 10_000;
/** A server that freezes inside a transaction must not hold its locks against the others for long. */
const IDLE_TRANSACTION_MS = 60_000;

/**
 * The database's own errors that leave a connection of no use: it broke or a pooler gave up (class 08), the database
 * is stopping (57P), it ended an idle transaction (25P03), or it has become a standby (25006).
 */
const CONNECTION_FAULT = /^(08|57P|25P03|25006)/;
const PROTOCOL_VIOLATION = "08P01";
const TRANSACTION_ABORTED = "25P02";

const TLS_FAULT = /CERT|UNABLE_TO_VERIFY/;
const TLS_ADVICE =
  "For a private CA, add sslrootcert=FILE to SHELLYARD_DATABASE_URL. For sslmode=require to skip the check, as it does in psql, add uselibpqcompat=true.";

export interface PoolLimits {
  connections: number;
  /** How many are kept while nothing needs them. */
  idleConnections: number;
  /** A connection that the network has dropped in silence would otherwise never fail. */
  queryTimeoutMs: number;
}

/** The URL without its password. */
export function describeDatabase(url: string): string {
  const { host, pathname, searchParams } = new URL(url);
  return (host || searchParams.get("host")) + pathname;
}

/** Lends connections, and never again one that has failed. It sets nothing on a session, so a pooler can be in between. */
export class ConnectionPool implements PostgresPool {
  private readonly openedAt = new Map<PoolClient, number>();

  static async open(
    url: string,
    { connections, idleConnections, queryTimeoutMs }: PoolLimits,
  ): Promise<ConnectionPool> {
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
      query_timeout: queryTimeoutMs,
    });
    return new ConnectionPool(pool, describeDatabase(url), idleConnections);
  }

  private constructor(
    private readonly pool: Pool,
    private readonly name: string,
    private readonly idleConnections: number,
  ) {
    // A connection that breaks fails its query, if it has one, and that reports it.
    pool.on("error", () => {});
    pool.on("connect", (client) => {
      this.openedAt.set(client, performance.now());
      client.on("error", () => {}).on("end", () => this.openedAt.delete(client));
    });
  }

  async connect(): Promise<PostgresPoolClient> {
    try {
      return this.lend(await this.pool.connect());
    } catch (error) {
      const advice = TLS_FAULT.test(String(codeOf(error))) ? TLS_ADVICE : undefined;
      throw errors.databaseUnavailable(this.name, messageOf(error) || String(codeOf(error)), advice);
    }
  }

  /** Closes the connections that were opened before that moment of `performance.now`. Their queries fail at once. */
  dropConnections(openedBefore: number): void {
    for (const [client, openedAt] of this.openedAt) if (openedAt < openedBefore) client.connection.stream.destroy();
  }

  async end(): Promise<void> {
    await waitAtMost(this.pool.end());
    this.dropConnections(Number.POSITIVE_INFINITY);
  }

  private lend(client: PoolClient): PostgresPoolClient {
    let fault: Error | undefined;
    let lastError: unknown;
    const query = async (text: string, values: unknown[]) => {
      // The rollback that follows a fault gets the same error, so that it does not hide the cause.
      if (fault) throw fault;
      return client.query(withIdleTimeout(text), values).catch((error) => {
        // In a transaction that has failed, each later statement says only that, so the first error is kept.
        if (error.code !== TRANSACTION_ABORTED) lastError = error;
        if (!isConnectionFault(error)) throw lastError ?? error;
        client.connection.stream.destroy();
        fault = errors.databaseUnavailable(this.name, messageOf(error), "Try again.");
        throw fault;
      });
    };
    const release = () => client.release(fault ?? this.pool.idleCount >= this.idleConnections);
    // Kysely's type also has the overload for cursors, which are not used.
    return { query: query as unknown as PostgresPoolClient["query"], release };
  }
}

function isConnectionFault(error: Error & { code?: string; severity?: string }): boolean {
  // With no severity it is the driver's own: a broken socket, a timeout, or a value that it cannot send.
  if (!error.severity) return !(error instanceof TypeError || error instanceof RangeError);
  // PostgreSQL says this of a faulty statement, and PgBouncer, as FATAL, of all its own failures.
  if (error.code === PROTOCOL_VIOLATION) return error.severity !== "ERROR";
  return CONNECTION_FAULT.test(error.code ?? "");
}

/** Adds the timeout to the statement that begins a transaction, which costs no round trip. */
const withIdleTimeout = (text: string): string =>
  /^(begin|start transaction)\b/.test(text)
    ? `${text}; set local idle_in_transaction_session_timeout = ${IDLE_TRANSACTION_MS}`
    : text;
