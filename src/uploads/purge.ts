import { stat } from "node:fs/promises";
import { listBlobIds, type Store } from "../store/store.js";

/** Leftovers come from a crash, and finding them reads every name, so it is done at the start and seldom after. */
const FIND_LEFTOVERS_EVERY_MS = 3_600_000;

/** Returns the background job that removes expired files, snapshots and copies of cited files, and blobs that no row names. */
export function createUploadPurger(store: Store): () => Promise<void> {
  const { blobs, files, skills, snapshots, citedFiles } = store;
  let searchedAt = 0;
  return async () => {
    for (const table of [files, snapshots, citedFiles])
      for (const id of await table.purge(Date.now())) await blobs.remove(id);
    if (Date.now() - searchedAt < FIND_LEFTOVERS_EVERY_MS) return;
    await blobs.removeAllBut(() => listBlobIds(store));
    await skills.measureVersions(async (id) => (await stat(blobs.pathOf(id)).catch(() => undefined))?.size ?? 0);
    searchedAt = Date.now();
  };
}
