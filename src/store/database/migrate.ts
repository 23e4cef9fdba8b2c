import { Migrator } from "kysely";
import { messageOf } from "../../util/errors.js";
import * as initial from "../migrations/0001-initial.js";
import * as runningContainers from "../migrations/0002-running-containers.js";
import * as servers from "../migrations/0003-servers.js";
import * as boundedReads from "../migrations/0004-bounded-reads.js";
import * as lastingWork from "../migrations/0005-lasting-work.js";
import * as citedFiles from "../migrations/0006-cited-files.js";
import * as previews from "../migrations/0007-previews.js";
import * as snapshotSource from "../migrations/0008-snapshot-source.js";
import type { Database } from "../tables.js";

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

export async function migrate(db: Database): Promise<void> {
  const { error } = await new Migrator({ db, provider: { getMigrations: async () => MIGRATIONS } }).migrateToLatest();
  if (!error) return;
  if (!messageOf(error).includes("is missing")) throw error;
  throw new Error("The database was written by a newer Shellyard. Upgrade this one, or use another database.");
}
