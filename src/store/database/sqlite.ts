import { existsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { Kysely, SqliteAdapter, SqliteDialect, type SqliteStatement } from "kysely";
import Libsql from "libsql";
import { codeOf } from "../../util/errors.js";
import type { Database, Tables } from "../tables.js";

const MAX_CACHED_STATEMENTS = 300;
/** One large write would otherwise leave the log at that size for good. */
const MAX_IDLE_WAL_BYTES = 8 << 20;

/** Kysely assumes that SQLite cannot undo a half-done migration. It can. */
class TransactionalDialect extends SqliteDialect {
  override createAdapter(): SqliteAdapter {
    return Object.defineProperty(new SqliteAdapter(), "supportsTransactionalDdl", { value: true });
  }
}

/** libSQL keeps the files open until its statements are garbage collected, and Windows cannot remove an open file. */
class SqliteDatabase extends Kysely<Tables> {
  override async destroy(): Promise<void> {
    await super.destroy();
    if (process.platform !== "win32") return;
    setFlagsFromString("--expose-gc");
    runInNewContext("gc")();
    await nextTurn();
  }
}

export const databaseFile = (dataDir: string): string => join(dataDir, "shellyard.db");

/** The copy is of one moment, and holds up no writer. */
export function copySqlite(fromDir: string, toDir: string): void {
  const connection = new Libsql(databaseFile(fromDir), { timeout: 5000 });
  try {
    connection.prepare("vacuum into ?").run(databaseFile(toDir));
  } finally {
    connection.close();
  }
}

export function openSqlite(dataDir: string): Database {
  const isNew = !existsSync(databaseFile(dataDir));
  const connection = new Libsql(databaseFile(dataDir));
  connection.exec("pragma busy_timeout = 5000");
  // This lets `shrinkDatabase` return free pages without rebuilding the file.
  if (isNew) connection.exec("pragma auto_vacuum = incremental");
  // With WAL, `normal` loses nothing when the process dies. A power cut can lose the last moments, and corrupts nothing.
  connection.exec(
    `pragma journal_mode = wal; pragma journal_size_limit = ${MAX_IDLE_WAL_BYTES}; pragma synchronous = normal; pragma foreign_keys = on`,
  );

  const statements = new Map<string, SqliteStatement>();
  const prepare = (sql: string): SqliteStatement => {
    // SQLite rolls back by itself when the disk is full, and a second rollback's error would hide that cause.
    if (sql === "rollback" && !connection.inTransaction) return prepare("select 1");
    if (statements.size > MAX_CACHED_STATEMENTS) statements.clear();
    const statement = statements.get(sql) ?? toStatement(connection.prepare(sql), sql);
    statements.set(sql, statement);
    return statement;
  };
  const close = () => {
    statements.clear();
    connection.close();
  };
  return new SqliteDatabase({ dialect: new TransactionalDialect({ database: { prepare, close } }) });
}

function toStatement(statement: Libsql.Statement, sql: string): SqliteStatement {
  // This has rows and no columns. Unless all its rows are read it stays open, and no later commit succeeds.
  if (sql.startsWith("pragma incremental_vacuum")) Object.defineProperty(statement, "reader", { value: true });
  return statement as SqliteStatement;
}

/** Holds the data folder for this server. The system frees the lock when the process dies, however it dies. */
export function lockDataDir(dataDir: string): () => void {
  const lock = new Libsql(join(dataDir, "server.lock"), { timeout: 0 });
  try {
    lock.exec("begin exclusive");
  } catch (error) {
    lock.close();
    if (codeOf(error) !== "SQLITE_BUSY") throw error;
    throw new DataDirInUseError(dataDir);
  }
  return () => lock.close();
}

export class DataDirInUseError extends Error {
  constructor(dataDir: string) {
    super(`Another Shellyard server is using ${dataDir}. Stop it, or give this one its own SHELLYARD_DATA_DIR.`);
  }
}
