import { setImmediate as nextTurn } from "node:timers/promises";
import { sql } from "kysely";
import type { Database } from "../tables.js";
import { isPostgres } from "./postgres.js";

/** Fewer free pages than this are soon used again. A page is 4 KB. */
const MIN_FREE_PAGES = 256;
/** A step must fit in a slice of the disk's reserve, and is short enough to hold up no request. */
const PAGES_PER_STEP = 32;
/** Rebuilding stops all other work, so it is done only while it takes about a second. */
const MAX_REBUILT_PAGES = 25_000;
const INCREMENTAL = 2;

/** Gives the pages of deleted rows back to the file system. PostgreSQL has a vacuum of its own. */
export async function shrinkDatabase(db: Database, signal: AbortSignal): Promise<void> {
  if (isPostgres(db)) return;
  const read = async (name: string) =>
    (await sql<Record<string, number>>`pragma ${sql.raw(name)}`.execute(db)).rows[0]?.[name] ?? 0;
  const run = (statement: string) => sql.raw(statement).execute(db);
  // On a full disk this fails until the file has shrunk enough to take the log's pages.
  const checkpoint = () => run("pragma wal_checkpoint(passive)").catch(() => {});

  const freePages = await read("freelist_count");
  if (freePages < MIN_FREE_PAGES) return;
  if ((await read("auto_vacuum")) === INCREMENTAL) {
    for (let left = freePages; left > 0 && !signal.aborted; left -= PAGES_PER_STEP) {
      await run(`pragma incremental_vacuum(${PAGES_PER_STEP})`);
      await checkpoint();
      await nextTurn();
    }
  } else if ((await read("page_count")) - freePages <= Math.min(freePages, MAX_REBUILT_PAGES)) {
    // An older Shellyard made this database. After one rebuild, it shrinks as a new one does.
    await run("pragma auto_vacuum = incremental");
    await run("vacuum");
  } else return;
  await checkpoint();
}
