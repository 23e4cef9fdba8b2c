import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { sql } from "kysely";
import { randomHex } from "../../protocol/ids.js";
import { databaseFile } from "../database/sqlite.js";
import type { MetaStore } from "../meta-store.js";
import type { Store } from "../store.js";
import type { Database } from "../tables.js";

export const LOCATION_KEY = "database_location";
const RENAMED_AT_KEY = "installation_renamed_at";

/** A rename keeps a file's inode and its time of birth, and a copy does not. A device's number can change at a reboot. */
interface Location {
  path: string;
  inode: string;
  bornMs: number | undefined;
}

/** `new_file` is either a copy whose original is out of sight, or a folder that was moved to another disk. */
export type Relocation = "none" | "copy" | "new_file";

/** Compares a SQLite database's file with the one that its last server used. */
export async function findRelocation({ meta, db }: Store, dataDir: string): Promise<Relocation> {
  const current = locate(databaseFile(dataDir));
  const recorded = await meta.get(LOCATION_KEY);
  // With no record, nothing can show that the original is gone.
  if (!recorded) return (await wasUsedSince(db, current.bornMs ?? 0)) ? "none" : "copy";

  const last: Location = JSON.parse(recorded);
  const isOriginalThere = existsSync(last.path) && looksSame(last, locate(last.path));
  if (isOriginalThere && !isOneFile(last.path, current.path)) return "copy";
  return looksSame(last, current) ? "none" : "new_file";
}

export async function recordLocation({ meta }: Store, dataDir: string): Promise<void> {
  const location = JSON.stringify(locate(databaseFile(dataDir)));
  if ((await meta.get(LOCATION_KEY)) !== location) await meta.set(LOCATION_KEY, location);
}

/** Gives the installation a new id, so that no other server takes its new sandboxes for leftovers. */
export async function renameInstallation(store: Store): Promise<void> {
  store.installationId = randomHex(16);
  await store.meta.set(RENAMED_AT_KEY, String(Date.now()));
  await store.meta.set("installation_id", store.installationId);
}

/** The sandboxes of containers from before this time carry an earlier id of the installation. */
export const readRenamedAt = async (meta: MetaStore): Promise<number> => Number((await meta.get(RENAMED_AT_KEY)) ?? 0);

function locate(file: string): Location {
  const { ino, birthtimeMs } = statSync(file, { bigint: true });
  // Where there is no time of birth, Node gives 0 or the time of the last change. A folder in use has changed since its birth.
  const folder = statSync(dirname(file));
  const bornMs = (folder.birthtimeMs !== folder.ctimeMs && Number(birthtimeMs)) || undefined;
  return { path: realpathSync(file), inode: String(ino), bornMs };
}

const looksSame = (a: Location, b: Location): boolean =>
  a.inode === b.inode && (!a.bornMs || !b.bornMs || a.bornMs === b.bornMs);

function isOneFile(a: string, b: string): boolean {
  const [first, second] = [statSync(a, { bigint: true }), statSync(b, { bigint: true })];
  return first.dev === second.dev && first.ino === second.ino;
}

/** An older Shellyard recorded no location. But a file that is newer than all that happened in it must be a copy. */
async function wasUsedSince(db: Database, bornMs: number): Promise<boolean> {
  const { rows } = await sql<{ created: string; active: number | null }>`
    select min(timestamp) as created, (select max(last_active_at) from containers) as active from kysely_migration
  `.execute(db);
  return rows.some(({ created, active }) => Math.max(Date.parse(created), active ?? 0) >= bornMs);
}
