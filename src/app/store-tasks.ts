import { Keys } from "../access/keys.js";
import type { Settings } from "../settings/schema.js";
import { openPostgres, queryVersion } from "../store/database/postgres.js";
import { describeDatabase } from "../store/database/postgres-pool.js";
import { openStore } from "../store/store.js";

/** Work on the store for which no server need be running. */

/** For the CLI, which manages keys beside a running server or without one. */
export async function withKeys<Result>(settings: Settings, work: (keys: Keys) => Promise<Result>): Promise<Result> {
  const store = await openStore(settings.data_dir, { databaseUrl: settings.database_url, besideServer: true });
  return work(new Keys(store.keys, settings)).finally(store.close);
}

/** Connects to the database and describes it. Nothing in it is changed. */
export async function checkDatabase(url: string): Promise<string> {
  const db = await openPostgres(url);
  return `PostgreSQL ${await queryVersion(db).finally(() => db.destroy())} at ${describeDatabase(url)}`;
}
