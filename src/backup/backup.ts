import { existsSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { basename, join } from "node:path";
import type { Writable } from "node:stream";
import { keyFile } from "../access/owner-key.js";
import type { Settings } from "../settings/schema.js";
import { Blobs } from "../store/data-dir/blobs.js";
import { copyDatabase } from "../store/database/copy.js";
import { copySqlite, databaseFile } from "../store/database/sqlite.js";
import { listBlobIds, openStore } from "../store/store.js";
import { turnLogFiles } from "../turn-log/files.js";
import { writeArchive } from "./archive.js";

/** Writes the database as it is at one moment, with every file that it names. A server can go on working meanwhile. */
export async function backUp({ data_dir, database_url }: Settings, output: Writable): Promise<void> {
  if (!database_url && !existsSync(databaseFile(data_dir)))
    throw new Error(`There is no database in ${data_dir}. Give the server's --data-dir.`);
  const blobs = new Blobs(data_dir);
  await blobs.whileHeld(async (scratchDir) => {
    if (database_url) await copyPostgres(data_dir, database_url, scratchDir);
    else copySqlite(data_dir, scratchDir);
    const copy = await openStore(scratchDir);
    const blobIds = await listBlobIds(copy).finally(copy.close);
    await writeArchive(
      [
        { name: "shellyard.db", path: databaseFile(scratchDir) },
        { name: "api-key", path: keyFile(data_dir), isOptional: true },
        ...blobIds.map((id) => ({ name: `blobs/${id}`, path: blobs.pathOf(id) })),
        ...turnLogFiles(data_dir).map((path) => ({ name: `turns/${basename(path)}`, path, isOptional: true })),
      ],
      output,
    );
  });
}

/** A backup is SQLite whatever it was taken from, so it restores into either kind. */
async function copyPostgres(dataDir: string, databaseUrl: string, toDir: string): Promise<void> {
  const draftDir = await mkdtemp(join(toDir, "draft-"));
  const draft = await openStore(draftDir);
  try {
    const source = await openStore(dataDir, { databaseUrl, besideServer: true });
    await copyDatabase(source.db, draft.db).finally(source.close);
  } finally {
    await draft.close();
  }
  copySqlite(draftDir, toDir);
}
