import { existsSync, statSync } from "node:fs";
import { mkdir, mkdtemp, readdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { randomHex } from "../protocol/ids.js";
import type { Settings } from "../settings/schema.js";
import { recordLocation } from "../store/data-dir/database-location.js";
import { copyDatabase, isUnused } from "../store/database/copy.js";
import { copySqlite, databaseFile } from "../store/database/sqlite.js";
import { openStore, type Store } from "../store/store.js";
import { DAY_MS } from "../util/time.js";
import { readArchive } from "./archive.js";

interface RestoreOptions {
  adopt?: boolean;
  warn(message: string): void;
}

/**
 * Fills a new data folder. It gets a new installation id unless `adopt` is set, because two servers with the same id
 * would remove each other's sandboxes.
 */
export async function restore(settings: Settings, input: Readable, { adopt, warn }: RestoreOptions): Promise<void> {
  const { data_dir, database_url: databaseUrl } = settings;
  await mkdir(data_dir, { recursive: true, mode: 0o700 });
  const postgres = databaseUrl ? await openStore(data_dir, { databaseUrl, besideServer: true }) : undefined;
  const scratchDir = join(data_dir, "restoring");
  try {
    if (postgres && !(await isUnused(postgres.db))) throw new Error("That database is in use. Restore into a new one.");
    const hasSqlite = existsSync(databaseFile(data_dir));
    if (hasSqlite && !postgres)
      throw new Error(`${data_dir} has a database already. Restore into a new --data-dir, or move that one away.`);
    // With `adopt`, the user has said that the original will not run again.
    if (hasSqlite && !adopt)
      warn(
        `${data_dir} also holds a SQLite database. Servers on the two would delete each other's files, so use only one, or restore into a new --data-dir.`,
      );

    // A restore that was killed may have left it.
    await rm(scratchDir, { recursive: true, force: true });
    await readArchive(input, scratchDir);
    const store = await openStore(scratchDir);
    try {
      await (adopt ? store.containers.renewAll(Date.now()) : separate(store, settings));
      await moveFiles(scratchDir, data_dir);
      // The database comes last, so that a restore that is cut off can be made again.
      await (postgres ? copyDatabase(store.db, postgres.db) : moveSqlite(scratchDir, data_dir));
    } finally {
      await store.close();
    }
    if (!postgres) {
      // The next server must not take the restored database for a copy of the one that was backed up.
      const restored = await openStore(data_dir);
      await recordLocation(restored, data_dir).finally(restored.close);
    }
  } finally {
    await postgres?.close();
    await rm(scratchDir, { recursive: true, force: true });
  }
}

async function separate({ containers, meta }: Store, { retention_days }: Settings): Promise<void> {
  await containers.expireAllWithSandbox(Math.round(Date.now() + retention_days * DAY_MS));
  await meta.set("installation_id", randomHex(16));
}

/** Moves the database by copying it, so that what is still in the write-ahead log is included. */
async function moveSqlite(from: string, to: string): Promise<void> {
  const finishedDir = await mkdtemp(join(from, "finished-"));
  copySqlite(from, finishedDir);
  await rename(databaseFile(finishedDir), databaseFile(to));
}

async function moveFiles(from: string, to: string): Promise<void> {
  for (const folder of ["blobs", "turns"].filter((name) => existsSync(join(from, name)))) {
    await mkdir(join(to, folder), { recursive: true, mode: 0o700 });
    for (const name of await readdir(join(from, folder))) {
      const [source, target] = [join(from, folder, name), join(to, folder, name)];
      // A turn log that is there already may have grown since the backup.
      const hasGrown = folder === "turns" && existsSync(target) && statSync(target).size > statSync(source).size;
      if (!hasGrown) await rename(source, target);
    }
  }
  if (existsSync(join(from, "api-key"))) await rename(join(from, "api-key"), join(to, "api-key"));
}
